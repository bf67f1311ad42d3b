// Lets other parts of this package wrap `runExternalCli`, with which pi-subagents runs a child that is another program.

import { onePerProcess } from "./one-per-process.ts";

export interface Launch {
  command: string;
  args?: string[];
  cwd: string;
  prompt: string;
  asyncDir: string;
  stepIndex: number;
}

export type RunExternalCli = (launch: Launch) => Promise<unknown>;
export type Wrap = (run: RunExternalCli) => RunExternalCli;

export const EXTERNAL_CLI = "runExternalCli";

const wraps = onePerProcess("external-cli", () => new Set<Wrap>());

/** Has every later call of `runExternalCli` go to `wrap(run)`. Adding the same function again changes nothing. */
export function onExternalCli(wrap: Wrap) {
  wraps.add(wrap);
}

/** What pi-subagents' modules import in place of `run`. */
export function wrappable(run: RunExternalCli): RunExternalCli {
  return (input) => [...wraps].reduce((inner, wrap) => wrap(inner), run)(input);
}
