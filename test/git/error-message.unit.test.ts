import { expect, test } from "vitest";
import { extractGitErrorMessage } from "../../src/git/process/errors.ts";

test("the empty error lines around a remote's message are omitted", () => {
  const stderr = "remote: \nremote: error:  \nremote: error: Not allowed to push\nremote: error:  \n";
  expect(extractGitErrorMessage({ code: 1, stdout: "", stderr })).toBe("remote: error: Not allowed to push");
});
