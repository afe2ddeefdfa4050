// Runs a command in one pane of a private tmux server, for the screenshot, the benchmark and the tests.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

const WAIT_TIMEOUT_MS = 45_000;

/**
 * Runs the argument list `command` in `cwd`. The server's socket is created in `socketDirectory`; `program` is the tmux
 * executable.
 */
export function openPane(command, { program = "tmux", socketDirectory, cwd, env, columns, rows }) {
  const serverArguments = ["-u", "-f", "/dev/null", "-S", join(socketDirectory, "tmux")];
  const runTmux = (...args) =>
    execFileSync(program, [...serverArguments, ...args], { env, encoding: "utf8", stdio: "pipe" });
  const getSizeArguments = (columnCount, rowCount) => ["-x", String(columnCount), "-y", String(rowCount)];
  runTmux("new-session", "-d", "-c", cwd, ...getSizeArguments(columns, rows), ...command, ";", "set", "status", "off");
  const captureScreen = (...flags) => runTmux("capture-pane", "-p", ...flags);
  return {
    serverArguments,
    captureScreen,
    press: (...keys) => runTmux("send-keys", ...keys),
    paste: (text) => runTmux("set-buffer", text, ";", "paste-buffer", "-p"),
    resize: (columnCount, rowCount) => runTmux("resize-window", ...getSizeArguments(columnCount, rowCount)),
    /** Returns the value of the tmux format variable `name`, such as `pane_pid`. */
    getFormatValue: (name) => runTmux("display", "-p", `#{${name}}`).trim(),
    /** Waits until the screen matches `pattern`, and returns its text. `flags` are passed to `capture-pane`. */
    async waitForText(pattern, ...flags) {
      for (const startedAtMs = Date.now(); ; await setTimeout(40)) {
        const text = captureScreen(...flags);
        if (pattern instanceof RegExp ? pattern.test(text) : text.includes(pattern)) return text;
        if (Date.now() - startedAtMs > WAIT_TIMEOUT_MS)
          throw new Error(`the captureScreen never showed ${pattern}:\n${text}`);
      }
    },
    close: () => runTmux("kill-server"),
  };
}
