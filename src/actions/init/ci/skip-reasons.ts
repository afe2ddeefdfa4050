import { toSingleLine } from "../../../model/text.ts";
import type { SkippedCiCommand } from "./check-selection.ts";
import type { SkipReason } from "./step.ts";

const MAX_COMMAND_LENGTH = 100;

const SKIP_REASON_LABELS: Record<SkipReason, string> = {
  unreadable: "it is not a valid workflow",
  deploys: "its step or job deploys or publishes",
  secret: "it has access to a secret",
  services: "its job needs service containers",
  platform: "it runs on another operating system or shell",
  conditional: "CI runs it only under a condition",
  optional: "CI allows it to fail",
  directory: "it runs in a subdirectory, which the setup may not cover",
  expression: "it depends on a CI variable",
  action: "it is defined outside this workflow",
  script: "it is part of a longer shell script",
  unknown: "it is not a known check",
  modifies: "it modifies files",
  prerequisite: "an earlier step of its job generates files that it may need",
  program: "its program is not on PATH",
  other_tests: "the gate already has a test command",
  overridden: "--test specifies the commands",
};

export const formatSkippedCommand = ({ command, reason }: SkippedCiCommand): string =>
  `${toSingleLine(command, MAX_COMMAND_LENGTH)} (${SKIP_REASON_LABELS[reason]})`;
