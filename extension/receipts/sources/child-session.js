// The receipts of a child that another extension built as an `AgentSession`.

import { Inbox } from "./inbox.js";
import { LAUNCHERS } from "./launchers.js";
import { childSubject, currentOrigin } from "./origin.js";
import { state } from "./process-state.js";
import { mayWrite } from "./session-watcher.js";
import { Work } from "./work.js";

/** @typedef {import("@earendil-works/pi-coding-agent").AgentSession} AgentSession */

export class ChildSession {
  isMain = false;
  inbox = new Inbox();
  #session;
  /** @type {import("./origin.js").Origin} */
  #origin = {};
  #hasRun = false;

  /** @param {AgentSession} session */
  constructor(session) {
    this.#session = session;
  }

  origin() {
    return this.#origin;
  }

  /**
   * @param {string} text
   * @returns {import("./session-watcher.js").Stretch}
   */
  begin(text) {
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

    /** @type {import("./inbox.js").Child} */
    const child = { ...identity, launcher, since: performance.now() };
    const others = [...state.running];
    for (const inbox of new Set([state.conversation?.inbox, ...others.map(({ source }) => source.inbox)]))
      inbox?.expect(child);

    // A child that could write and never tried gets a receipt too, which shows up a false claim of an edit.
    const owesReceipt =
      launcher && !this.#hasRun && session.getActiveToolNames().some((tool) => mayWrite(session, tool));
    this.#hasRun = true;
    /** @type {Promise<(() => Promise<void>)[]> | undefined} */
    let standingAside;
    return {
      work,
      async beforeWriting() {
        // We do not know which tool launched it, so it may be any that was open.
        if (!launcher) standingAside ??= Promise.all(others.map((other) => other.standAside(child.since)));
        await standingAside;
      },
      async finish(cost) {
        if (owesReceipt) work.open();
        child.record = work.finish({ cost });
        await child.record;
        for (const resume of (await standingAside) ?? []) await resume();
      },
    };
  }
}

/**
 * @param {AgentSession} session
 * @returns {{ launcher?: import("./launchers.js").Launcher, identity: import("./launchers.js").Identity }}
 */
function identify(session) {
  for (const launcher of LAUNCHERS) {
    const identity = launcher.identify(session);
    if (identity) return { launcher, identity };
  }
  // A session's id starts with the time, so its end tells sessions apart.
  return { identity: { label: session.sessionName ?? `subagent#${session.sessionId.slice(-8)}` } };
}
