import type { AutomatedStage } from "../../model/stages.ts";
import { acceptanceStage } from "./acceptance.ts";
import { commandsStage } from "./commands.ts";
import type { StageDefinition } from "./definition.ts";
import { reviewStage } from "./review/stage.ts";

/** The implementation of each stage in `STAGE_SPECS`. */
export const STAGE_DEFINITIONS: { [Stage in AutomatedStage]: StageDefinition<Stage> } = {
  commands: commandsStage,
  review: reviewStage,
  acceptance: acceptanceStage,
};
