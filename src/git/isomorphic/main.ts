// Every call to isomorphic-git. This is a separate bundle, and it starts no process.
export { IsomorphicObjectReader, writeCommit, writeTree } from "./objects.ts";
export { readRefValue, writeRefValue } from "./refs.ts";

/** Only the `isomorphic` back end needs the HTTP client, which is slow to load. */
export const loadHttpRemote = (): Promise<typeof import("./http-remote.ts")> => import("./http-remote.ts");
