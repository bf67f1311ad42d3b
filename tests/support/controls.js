// An extension that gives tests the controls that RPC mode lacks.

import { readdirSync } from "node:fs";
import v8 from "node:v8";
import vm from "node:vm";

export default function controls(pi) {
  let [timer, last, longestFreezeMs] = [undefined, 0, 0];
  // The timer costs every Pi some of the processor, so only the benchmark turns it on.
  const measuresFreezes = Boolean(process.env.MEASURE_FREEZES);
  pi.on("session_start", () => {
    if (!measuresFreezes) return;
    last = performance.now();
    timer = setInterval(() => {
      longestFreezeMs = Math.max(longestFreezeMs, performance.now() - last);
      last = performance.now();
    }, 2).unref();
  });
  pi.on("session_shutdown", () => clearInterval(timer));

  pi.registerCommand("test-reload", { handler: (_args, ctx) => ctx.reload() });
  pi.registerCommand("test-tree", {
    handler: (_args, ctx) =>
      ctx.navigateTree(ctx.sessionManager.getBranch().find((entry) => entry.message?.role === "assistant").id),
  });
  pi.registerCommand("test-env", { handler: (name, ctx) => ctx.ui.notify(String(process.env[name])) });
  pi.registerCommand("test-vitals", {
    async handler(_args, ctx) {
      const freeze = longestFreezeMs;
      v8.setFlagsFromString("--expose-gc");
      for (let pass = 0; pass < 3; pass++) {
        vm.runInNewContext("gc")();
        await new Promise((resolve) => setTimeout(resolve, 10));
      }
      const listeners = process.eventNames().reduce((sum, name) => sum + process.listenerCount(name), 0);
      ctx.ui.notify(
        JSON.stringify({
          ...process.memoryUsage(),
          listeners,
          descriptors: readdirSync("/dev/fd").length,
          longestFreezeMs: measuresFreezes ? freeze : undefined,
        }),
      );
      [last, longestFreezeMs] = [performance.now(), 0];
    },
  });
}
