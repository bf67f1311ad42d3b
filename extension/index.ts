// The entry point that Pi loads.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { installDropIn } from "./drop-in/install.js";

export default async function piNativeSubagents(pi: ExtensionAPI): Promise<void> {
  const addon = await import("../index.js");
  const dropIn = installDropIn(addon);
  pi.registerCommand("delegate", {
    description: "doctor",
    handler: async (_args, ctx) => {
      const { doctorReport } = await import("./doctor.ts");
      ctx.ui.notify(doctorReport(pi, addon, dropIn, "none"));
    },
  });
}
