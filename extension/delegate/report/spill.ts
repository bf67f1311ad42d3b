// Long output goes to a file, and the model gets its end.

import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { OutputLimits } from "../../../lib/internal.js";
import { tail } from "../../text.ts";

/** The private file that `output` was written to, if it is past the threshold and could be written. */
export async function spill(output: string, limits: OutputLimits): Promise<string | undefined> {
  if (output.length <= limits.spillThresholdChars) return undefined;
  const file = join(tmpdir(), `pi-delegate-output-${randomUUID()}.md`);
  return writeFile(file, output, { mode: 0o600, flag: "wx" }).then(
    () => file,
    () => undefined,
  );
}

/** What the model gets of `output`: all of it, unless it is in `file`. */
export function excerpt(output: string, file: string | undefined, limits: OutputLimits): string {
  if (!file) return output;
  return `[The full output, ${output.length} characters, is in ${file}. It ends:]\n${tail(output, limits.spillTailChars)}`;
}
