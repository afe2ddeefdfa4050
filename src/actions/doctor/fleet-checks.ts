import { formatCount, toSingleLine } from "../../model/text.ts";
import { createFailureFinding, createOkFinding, createWarningFinding, type DoctorCheck } from "./check.ts";

export const fleetCheck: DoctorCheck = {
  name: "fleet",
  async run({ project, config }) {
    if (!config.fleet.url) return [];
    const { readFleetStatus } = await import("../../fleet/main.ts");
    const { runners, unservedQueues } = await readFleetStatus(project, config, config.fleet.url);
    return [
      ...runners.map(({ name, version, queues, concurrency, jobs, unavailableReason }) => {
        const capacity = `${queues.join(", ")}, ${concurrency} at a time, with arc ${version}`;
        return unavailableReason
          ? createWarningFinding(
              toSingleLine(`runner ${name} takes no job: ${unavailableReason}`),
              "fix the problem on the runner's machine, then restart the runner",
            )
          : createOkFinding(toSingleLine(`runner ${name} serves ${capacity}; it has ${formatCount(jobs, "job")}`));
      }),
      ...unservedQueues.map(({ message, hint }) => createFailureFinding(toSingleLine(message), hint)),
    ];
  },
};
