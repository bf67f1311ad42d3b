// Answers git commands from rehearsals, for as long as the scanner proves those true.

import type { GitRehearsal, GitReply } from "../../lib/internal.js";
import type { GitCall, Responder } from "./sync-git.ts";
import type { Tally } from "./tally.ts";

export class Replay implements Responder {
  /** How many commands were answered. */
  protected answered = 0;
  #sawProcess = false;
  readonly #rehearsals: Set<GitRehearsal>;
  /** Those that were true when this thread last began to run, with no process since. They need no further scan. */
  #proven = new Set<GitRehearsal>();

  constructor(rehearsals: GitRehearsal[]) {
    this.#rehearsals = new Set(rehearsals);
  }

  /** Takes `rehearsal` to be true until the present synchronous code ends or starts a process. */
  trust(rehearsal: GitRehearsal) {
    this.#proven.add(rehearsal);
    queueMicrotask(() => this.#proven.clear());
  }

  /** Counts a call of the function `name` for the doctor, unless it ran no command at all. */
  count(name: string, tally: Tally) {
    if (this.answered > 0) tally.add(name, "native");
    else if (this.#sawProcess) tally.add(name, "fallback");
  }

  onProcess() {
    this.#sawProcess = true;
    this.#proven.clear();
  }

  answer({ folder, args, indexFile, maxBuffer }: GitCall): GitReply | undefined {
    const rehearsal = [...this.#rehearsals].find((candidate) => candidate.covers(folder, args));
    if (!rehearsal) return undefined;
    if (!this.#proven.has(rehearsal) && !rehearsal.isCurrent()) {
      this.#rehearsals.delete(rehearsal);
      return undefined;
    }
    this.trust(rehearsal);
    const reply = rehearsal.replay(folder, args, indexFile);
    // Node stops a command that prints more than its caller takes, and pi-subagents must see that happen.
    if (!reply || reply.stdout.length + reply.stderr.length > maxBuffer) return undefined;
    this.answered++;
    return reply;
  }
}
