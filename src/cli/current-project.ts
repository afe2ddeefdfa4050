import { openProject, type Project } from "../store/project.ts";

/** Opens the project that contains the working directory. Throws if arc is not initialized there. */
export const openCurrentProject = (): Project => openProject(process.cwd());
