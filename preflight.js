// `pi-native-subagents/preflight`. `preflight.d.ts` documents it.

export { resolveSubagentLaunchContract } from "./lib/preflight.js";
