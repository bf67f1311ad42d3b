// The receipts of a child that another extension built as an `AgentSession`.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { type Child, Inbox } from "./inbox.ts";
import type { Identity, Launcher } from "./launcher.ts";
import { LAUNCHERS } from "./launchers.ts";
import { childSubject, currentOrigin, type Origin } from "./origin.ts";
import { state } from "./process-state.ts";
import { type Source, type Stretch, traitsOf } from "./session-watcher.ts";
import { Work } from "./work.ts";

export class ChildSession implements Source {
  isMain = false;
  inbox = new Inbox();
  readonly #session: AgentSession;
  #origin: Origin = {};
  #hasRun = false;

  constructor(session: AgentSession) {
    this.#session = session;
  }

  origin() {
    return this.#origin;
  }

  begin(text: string): Stretch {
    const session = this.#session;
    const { launcher, identity } = identify(session);
    const origin = currentOrigin(identity.runId);
    this.#origin = origin;
    const prefix = launcher?.promptPrefix ?? "";
    const prompt = text.startsWith(prefix) ? text.slice(prefix.length) : text;
    const cwd = session.sessionManager.getCwd();
    const work = new Work(() =>
      childSubject({ identity, origin, cwd, prompt, transcript: session.sessionFile, worktree: launcher?.worktree }),
    );

    const child: Child = { ...identity, launcher, since: performance.now() };
    const others = [...state.running];
    for (const inbox of new Set([state.conversation?.inbox, ...others.map(({ source }) => source.inbox)]))
      inbox?.expect(child);

    // A child that could write and never tried gets a receipt too, which shows up a false claim of an edit.
    const owesReceipt =
      launcher && !this.#hasRun && session.getActiveToolNames().some((tool) => traitsOf(session, tool).isRecorded);
    this.#hasRun = true;
    let standingAside: Promise<(() => Promise<void>)[]> | undefined;
    return {
      work,
      async beforeWriting() {
        // We do not know which tool launched it, so it may be any that was open.
        if (!launcher) standingAside ??= Promise.all(others.map((other) => other.standAside(child.since)));
        await standingAside;
      },
      async finish(late) {
        if (owesReceipt) work.open();
        child.record = work.finish(late);
        await child.record;
        for (const resume of (await standingAside) ?? []) await resume();
      },
    };
  }
}

function identify(session: AgentSession): { launcher?: Launcher; identity: Identity } {
  for (const launcher of LAUNCHERS) {
    const identity = launcher.identify(session);
    if (identity) return { launcher, identity };
  }
  // A session's id starts with the time, so its end tells sessions apart.
  return { identity: { label: session.sessionName ?? `subagent#${session.sessionId.slice(-8)}` } };
}
