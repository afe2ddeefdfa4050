import type { Launcher } from "../../jobs/launcher.ts";
import { ProcessLauncher } from "../../jobs/process-launcher.ts";
import type { LoopContext } from "../../loop/context.ts";
import type { LoopEvent } from "../../model/events.ts";
import type { Project } from "../../store/project.ts";

/** Returns a launcher that uses the fleet while `fleet.url` is set, and local processes otherwise. */
export function createLauncher(project: Project): Launcher {
  const localLauncher = new ProcessLauncher();
  let activeLauncher: Launcher = localLauncher;
  return {
    async synchronize() {
      if (!project.store.readConfig().config.fleet.url) activeLauncher = localLauncher;
      else if (activeLauncher === localLauncher)
        activeLauncher = new (await import("../../fleet/main.ts")).FleetLauncher(project, localLauncher);
      await activeLauncher.synchronize?.();
    },
    listStatusMessages: () => activeLauncher.listStatusMessages?.() ?? [],
    reserveJob: (job) => activeLauncher.reserveJob(job),
    probeJob: (job) => activeLauncher.probeJob(job),
    stopJob: (job) => activeLauncher.stopJob(job),
    recoverJob: (job) => activeLauncher.recoverJob(job),
    watchJobs: (listener) => localLauncher.watchJobs(listener),
  };
}

export function createLoopContext(project: Project, emitEvent: (event: LoopEvent) => void): LoopContext {
  return { ...project, launcher: createLauncher(project), emitEvent };
}
