import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { binaryPath } from "./binding.js";

/**
 * The file that the addon was loaded from.
 * @returns {string}
 */
export function addonPath() {
  return binaryPath;
}

/**
 * Pi's agent folder, for code that runs outside Pi: `PI_CODING_AGENT_DIR`, else `~/.pi/agent`.
 * @returns {string}
 */
export function defaultAgentDir() {
  const chosen = process.env.PI_CODING_AGENT_DIR;
  return chosen ? resolve(chosen.replace(/^~(?=$|[\\/])/, homedir)) : join(homedir(), ".pi", "agent");
}
