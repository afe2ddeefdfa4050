import { basename, join } from "node:path";
import { findRepository, type Repository } from "../git/index.ts";
import type { Config } from "../model/config.ts";
import type { HostPaths } from "../model/jobs.ts";
import { computeSha256 } from "../system/hash.ts";
import { assertStoreInitialized } from "./initialization.ts";
import { STORE_PATH } from "./paths.ts";
import { Store } from "./store.ts";

/** A repository and its arc store. */
export interface Project {
  repository: Repository;
  store: Store;
}

/** Returns the project of the repository that contains `cwd`, whether or not its store is initialized. */
export function locateProject(cwd: string): Project {
  const repository = findRepository(cwd, (directory) => directory.endsWith(`/${STORE_PATH}`));
  return { repository, store: new Store(join(repository.root, STORE_PATH)) };
}

export function openProject(cwd: string): Project {
  const project = locateProject(cwd);
  assertStoreInitialized(project.store.paths);
  return project;
}

export function getHostPaths({ repository, store }: Project, config: Config): HostPaths {
  const { root, commonDir } = repository;
  const name = `${basename(root).replace(/[^\w-]+/g, "-")}-${computeSha256(commonDir).slice(0, 8)}`;
  return { root, commonDir, store: store.paths.root, checkouts: join(store.paths.getCheckoutsRoot(config), name) };
}
