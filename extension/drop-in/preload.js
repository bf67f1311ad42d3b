// Runs first in pi-subagents' background runner: through `--import`, or `--extension` in a compiled Pi.

try {
  const [addon, { installDropIn }] = await Promise.all([import("../../index.js"), import("./install.js")]);
  const { swapper } = installDropIn(addon, new URL(import.meta.url).searchParams.get("tally") ?? undefined);
  (await import("../receipts/sources/install.js")).installSourcesInRunner(swapper?.tally);
} catch {
  // The runner then uses pi-subagents' own code. The Pi that started it reports a missing addon.
}

export default function preload() {}
