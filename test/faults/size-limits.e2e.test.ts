import { readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MAX_BYTES } from "../../src/model/limits.ts";
import { isLinux } from "../../src/system/native.ts";
import { COMMIT_SCRIPT } from "../cli/support.ts";
import { createTestProject } from "../support/project.ts";
import { createPlanInProcess, listFilesOnMain } from "./support.ts";

const MIB = 2 ** 20;

test("an oversized brief, import and config are each rejected by their size limit without being read", () => {
  const project = createTestProject();
  const createOversizedFile = (path) => {
    writeFileSync(path, "", { flag: "a" });
    truncateSync(path, 3072 * MIB);
    return path;
  };
  const buildSizeLimitError = (limit) => ({
    code: 3,
    stderr: expect.stringContaining(`is larger than ${limit / MIB} MiB`),
  });
  const id = project.addPlan();
  const input = "x".repeat(MAX_BYTES.brief + 1);
  expect(project.runArc(["add", "task", "--plan", id, "--title", "a"], { input })).toMatchObject(
    buildSizeLimitError(MAX_BYTES.brief),
  );
  createOversizedFile(join(project.store, "plans", `${id}.md`));
  expect(project.runArc(["adopt", id])).toMatchObject({ code: 3, stderr: expect.stringContaining("is larger than") });
  expect(project.runArc(["import", createOversizedFile(join(project.dir, "plan.md"))])).toMatchObject(
    buildSizeLimitError(MAX_BYTES.import),
  );
  createOversizedFile(join(project.store, "config.toml"));
  expect(project.runArc(["list"])).toMatchObject(buildSizeLimitError(MAX_BYTES.config));
});

test("a Result line over the size limit fails the attempt, and the error gives the limit", async () => {
  const project = createTestProject();
  const printTextScript = `head -c ${MAX_BYTES.resultLine} /dev/zero | tr '\\0' x`;
  const script = `touch a; ${COMMIT_SCRIPT}; printf '{"type":"Result","outcome":"completed","text":"'; ${printTextScript}; echo '"}'; exit`;
  const [id] = await createPlanInProcess(project, { a: script }, "off");
  expect(project.runArc(["start", id])).toMatchObject({ code: 3, stderr: expect.stringContaining("8 MiB") });
});

test.runIf(isLinux)(
  "600 MB of output with a line of 100 MB is stopped at max_output_mb, and the wrapper's memory stays bounded",
  async () => {
    const project = createTestProject({ limits: { max_output_mb: 110 } });
    const statusPath = join(project.dir, "status");
    const largeOutputScript = `head -c ${100 * MIB} /dev/zero; echo; yes | head -c ${500 * MIB}`;
    const [id] = await createPlanInProcess(
      project,
      { a: `trap 'cat /proc/$PPID/status > ${statusPath}; exit' TERM; ${largeOutputScript}; sleep 600` },
      "off",
    );
    expect(project.runArc(["start", id])).toMatchObject({ code: 3, stderr: expect.stringContaining("max_output_mb") });
    expect(statSync(join(project.getAttemptDirectory(id), "result.jsonl")).size).toBeLessThanOrEqual(111 * MIB);
    expect(Number(/VmHWM:\s+(\d+)/.exec(readFileSync(statusPath, "utf8"))[1]) / 1024).toBeLessThan(130);
  },
);

test("a task that adds 3,000 files with long names and a 20 MB file lands", async () => {
  const project = createTestProject();
  const createFilesScript = `mkdir many; seq -f 'many/%0200g' 3000 | xargs touch; head -c ${20 * MIB} /dev/zero > large`;
  await createPlanInProcess(project, { a: createFilesScript });
  project.runUntilIdle();
  expect(listFilesOnMain(project).filter((path) => /^(many\/|large)/.test(path))).toHaveLength(3001);
});
