import type { Launcher } from "../jobs/launcher.ts";
import type { LoopEvent } from "../model/events.ts";
import type { Project } from "../store/project.ts";

export interface LoopContext extends Project {
  launcher: Launcher;
  emitEvent(event: LoopEvent): void;
}
