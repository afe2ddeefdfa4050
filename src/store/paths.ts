import { join } from "node:path";
import type { Config } from "../model/config.ts";
import { getItemKind, type ItemKind } from "../model/ids.ts";
import { expandPath } from "../system/paths.ts";

/** The path of the store, relative to the main checkout. */
export const STORE_PATH = ".radian/arc";

/** The paths of the files and directories in a store. */
export class StorePaths {
  readonly config: string;
  /** The committed config of a team. It takes effect only once `init` has made `config` a symlink to it. */
  readonly sharedConfig: string;
  /** Distinguishes the task branches of a clone that `init` set up from `sharedConfig`. */
  readonly cloneId: string;
  /** A copy of config.toml as of the last transaction. */
  readonly configBackup: string;
  readonly workerBrief: string;
  readonly stateLock: string;
  readonly loopLock: string;
  readonly loopLog: string;
  /** Held while a process synchronizes pull requests with the forge. */
  readonly forgeLock: string;
  /** One JSON line for each change of a task's state. */
  readonly eventLog: string;
  readonly trainsDirectory: string;
  readonly reviewsDirectory: string;
  /** A job touches this file when it exits, to wake a loop that is not its parent process. */
  readonly wakeFile: string;
  /** Locked by a fleet runner that uses this clone. */
  readonly fleetRunnerLock: string;
  /** git never clones a `.git` directory, so this file proves that `init` ran in this clone. */
  readonly initMarker: string;

  constructor(readonly root: string) {
    this.config = join(root, "config.toml");
    this.sharedConfig = `${root}.toml`;
    this.cloneId = join(root, "state", "clone-id");
    this.configBackup = join(root, "state", "last-config.toml");
    this.workerBrief = join(root, "worker-brief.md");
    this.stateLock = join(root, "state.lock");
    this.loopLock = join(root, "runner.lock");
    this.forgeLock = join(root, "state", "forge.lock");
    this.loopLog = join(root, "loop.log");
    this.eventLog = join(root, "events.jsonl");
    this.trainsDirectory = join(root, "state", "trains");
    this.reviewsDirectory = join(root, "state", "reviews");
    this.wakeFile = join(root, "wake");
    this.fleetRunnerLock = join(root, "fleet", "runner.lock");
    this.initMarker = join(root, ".git", "store.json");
  }

  getDocumentDirectory = (kind: ItemKind): string => `${this.root}/${kind}s`;
  getDocumentPath = (id: string): string => `${this.getDocumentDirectory(getItemKind(id))}/${id}.md`;
  getRecordDirectory = (kind: ItemKind): string => `${this.root}/state/${kind}s`;
  getRecordPath = (id: string): string => `${this.getRecordDirectory(getItemKind(id))}/${id}.json`;
  getArchiveDirectory = (kind: ItemKind): string => `${this.root}/state/archive/${kind}s`;
  getArchivedRecordPath = (id: string): string => `${this.getArchiveDirectory(getItemKind(id))}/${id}.json`;
  getTrainPath = (id: string): string => `${this.trainsDirectory}/${id}.json`;
  getTotalsPath = (planId: string): string => `${this.root}/state/archive/totals/${planId}.json`;
  /** Returns the parent of every repository's checkouts directory. */
  getCheckoutsRoot = ({ checkouts }: Config): string =>
    expandPath(checkouts.dir ?? "~/.radian/checkouts", join(this.root, "..", ".."));
  getRunDirectory = (directory: string): string => `${this.root}/runs/${directory}`;
}
