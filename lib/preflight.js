import { homedir } from "node:os";
import { failure, raw } from "./binding.js";
import { normalizeExtensionBindings } from "./bindings.js";
import { defaultAgentDir } from "./places.js";

/** @type {typeof import("../preflight.js").resolveSubagentLaunchContract} */
export async function resolveSubagentLaunchContract(input) {
  if (typeof input !== "object" || input === null) throw failure("ERR_INVALID_INPUT", "the input must be an object");
  let { extensionBindings } = input;
  let notJson;
  try {
    normalizeExtensionBindings(extensionBindings);
  } catch (error) {
    // Only JSON can cross. The resolver refuses this stand-in in its turn, after any earlier reason.
    [extensionBindings, notJson] = ["invalid", /** @type {Error} */ (error).message];
  }
  const result = await raw.preflight({
    ...input,
    extensionBindings,
    cwd: input.parentCwd ? input.cwd : undefined,
    parentCwd: input.parentCwd ?? input.cwd ?? process.cwd(),
    agentDir: input.agentDir ?? defaultAgentDir(),
    homeDir: homedir(),
  });
  if (result.ok || result.code !== "invalid_extension_bindings" || !notJson) return result;
  const diagnostics = result.diagnostics.map((entry) =>
    entry.code === result.code ? { ...entry, message: notJson } : entry,
  );
  return { ...result, message: notJson, diagnostics };
}
