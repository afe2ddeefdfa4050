// Populates a store with finished and open tasks, using the store's API.
import { join } from "node:path";
import { importSource } from "./source.mjs";

const { Store } = await importSource("src/store/store.ts");
const TASKS_PER_PLAN = 50;

export async function populateStore(scratch, { finished, open }) {
  const store = new Store(join(scratch.repo, ".radian/arc"));
  const sha = scratch.runProgram("git", ["rev-parse", "HEAD"]);
  const mergedStatus = { name: "done.merged", merged_sha: sha, at: new Date().toISOString() };
  await store.runTransaction((transaction) => {
    let plan;
    for (let index = 0; index < finished + open; index++) {
      if (index % TASKS_PER_PLAN === 0 || index === finished) {
        plan = transaction.addPlan(transaction.allocateId("plan", "history"), { title: `Plan ${index}` }, "A request.");
        transaction.putPlan({ ...plan, status: "confirmed" });
      }
      const settings = { title: `Change number ${index}`, after: [] };
      const task = transaction.addTask(
        transaction.allocateId("task", "change"),
        plan.id,
        settings,
        "A brief.\n".repeat(40),
      );
      const finishedFields = { attempt: 1, base_sha: sha, head_sha: sha, status: mergedStatus };
      transaction.putTask({ ...task, ...(index < finished ? finishedFields : { status: { name: "todo.ready" } }) });
    }
  });
  await store.archiveIfDue(store.readBacklog());
}
