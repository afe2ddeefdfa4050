import { spawn } from "node:child_process";
import { once } from "node:events";

/**
 * Starts `$BROWSER`, or else the system's default browser, on `url`, and does not wait for it. Returns `false` if the
 * program cannot be started, or if `url` is not an HTTP URL: the system would pass another scheme to any application.
 */
export async function openInBrowser(url: string): Promise<boolean> {
  if (!/^https?:\/\//.test(url)) return false;
  const program = process.env.BROWSER || (process.platform === "darwin" ? "open" : "xdg-open");
  const child = spawn(program, [url], { detached: true, stdio: "ignore" });
  child.unref();
  return once(child, "spawn").then(
    () => true,
    () => false,
  );
}
