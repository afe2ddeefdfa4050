// The entry point of the fleet bundle, which is loaded only if `fleet.url` is set or by the `runner` command.
export { FleetLauncher } from "./relay/launcher.ts";
export { runRelay } from "./relay/process.ts";
export { type FleetStatus, readFleetStatus } from "./relay/status.ts";
export { type RunnerOptions, serveQueues } from "./runner/service.ts";
