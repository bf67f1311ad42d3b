// The environment variables that turn the drop-in, or one of its shortcuts, off.

/** Says, in the doctor's words, that the variable is set to `off`. Gives nothing if it is not. */
export function turnedOff(
  variable: `PI_NATIVE_SUBAGENTS${"" | "_IMPORTS" | "_SDK" | "_BUNDLE" | "_RESOLVE" | "_MEMORY" | "_SPARE"}`,
) {
  return process.env[variable]?.trim().toLowerCase() === "off" ? `turned off by ${variable}=off` : undefined;
}
