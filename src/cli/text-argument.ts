import { MAX_BYTES } from "../model/limits.ts";
import { readStream } from "../system/files.ts";

/** Returns `words` joined with spaces, or stdin if the only word is `-`. `label` names the text in errors. */
export async function readTextArgument(words: string[], label: string): Promise<string> {
  const text = words.join(" ");
  return text === "-" ? readStream(process.stdin, label, MAX_BYTES.brief) : text;
}
