import type { Command } from "@commander-js/extra-typings";
import { toSingleLine } from "../../model/text.ts";
import { openCurrentProject } from "../current-project.ts";
import { writeStderr, writeStdout } from "../terminal.ts";

export function registerPrCommand(program: Command): void {
  program
    .command("pr <plan>")
    .summary("open or update the pull request of a plan that lands on its own branch")
    .description(
      "Opens one pull request from the plan's onto branch to main, with the plan's report as its body, or updates arc's section of the one that is open. Prints its URL. While it is open, a loop turns its failed checks and change requests into tasks, and merges main into the branch.",
    )
    .option("--draft", "open it as a draft")
    .action(async (reference, options) => {
      const { createOrUpdatePullRequest } = await import("../../actions/plans/pull-request.ts");
      const { url, opened } = await createOrUpdatePullRequest(openCurrentProject(), reference, options);
      writeStderr(opened ? "Opened a pull request." : "Updated the open pull request.");
      writeStdout(toSingleLine(url));
    });
}
