// The user's `!` commands. One that runs during an agent's shell call must not be taken for the agent's work.

import { Work } from "./work.ts";

/** Logs the command as the user's while `run` runs it. It gets no receipt. */
export async function asUsersCommand<Result>(command: string, cwd: string, run: () => Promise<Result>) {
  const work = new Work(() => ({ cwd, label: "a ! command", about: { source: "prompt" } }));
  await work.before({ id: "!", command, caller: "user" });
  try {
    return await run();
  } finally {
    await work.finish();
  }
}
