// Runs first in pi-subagents' background runner: through `--import`, or `--extension` in a compiled Pi.

import { prepareRunner, takeShortcuts } from "./runner-shortcuts.ts";
import { Tally } from "./tally.ts";

const tally = new Tally(new URL(import.meta.url).searchParams.get("tally") ?? undefined);
prepareRunner();

try {
  const [addon, { installDropIn }] = await Promise.all([import("../../lib/internal.js"), import("./install.ts")]);
  installDropIn(addon, { tally });
  (await import("../receipts/sources/install.ts")).installSourcesInRunner(tally);
} catch {
  // The runner then uses pi-subagents' own code. The Pi that started it reports a missing addon.
}

await takeShortcuts(tally);

export default function preload() {}
