// Reaches the modules of pi-subagents that jiti transpiles, by overlaying our functions on what they import.

import { fileURLToPath } from "node:url";
import type { Module } from "./contract.ts";
import { interceptJitiImports } from "./jiti-imports.ts";
import { announceSdk } from "./sdk-copies.ts";
import type { Swapper } from "./swapper.ts";

/** @param onTranspiled Told of each file that jiti is about to run. */
export function hookJiti(swapper: Swapper, onTranspiled: (file: string) => void) {
  interceptJitiImports(
    (file) => {
      onTranspiled(file);
      return swapper.meets(file);
    },
    async (load, locate) => {
      const imported = await load();
      announceSdk(imported);
      return overlay(imported, locate, swapper).catch(() => imported);
    },
  );
}

async function overlay(imported: Module, locate: () => string, swapper: Swapper): Promise<Module> {
  if (swapper.targets(imported).length === 0) return imported;
  const place = locate();
  const file = place.startsWith("file:") ? fileURLToPath(place) : place;
  await swapper.probe(imported, file);
  const ours = swapper.overrides(imported, file);
  return new Proxy(imported, { get: (target, name) => Reflect.get(Object.hasOwn(ours, name) ? ours : target, name) });
}
