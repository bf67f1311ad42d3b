// The main session: a receipt for each of the user's prompts, and its side of telling the model of its children's.

import type { AgentSession } from "@earendil-works/pi-coding-agent";
import type { Receipt, TaskRecord } from "../../../lib/internal.js";
import { say } from "../../terminal.ts";
import { warningsOf } from "../notices.ts";
import { Inbox, type Names, type Report } from "./inbox.ts";
import { NoticeNotes } from "./notice-notes.ts";
import { type Origin, otherProjects } from "./origin.ts";
import { harmless, state } from "./process-state.ts";
import { RECEIPTS_ENTRY, receiptsEntry, toldReceipts } from "./session-entries.ts";
import { type Source, type Stretch, textOf } from "./session-watcher.ts";
import { receipts, Work } from "./work.ts";

/** How many of a project's newest receipts are searched for those of children in other processes. */
const SEARCHED_RECEIPTS = 200;

export class Conversation implements Source {
  isMain = true;
  inbox = new Inbox({
    runnersReports: (isWanted) => this.#runnersReports(isWanted),
    tell: (reports) => this.#tell(reports),
  });
  readonly #session: AgentSession;
  /** The ids of the receipts that the model has been told of. */
  #told: Set<string> | undefined;
  #work: Work | undefined;

  constructor(session: AgentSession) {
    this.#session = session;
    const notes = new NoticeNotes(session.sessionManager, this.inbox, (type, data) =>
      this.#host()?.pi.appendEntry(type, data),
    );
    // Not in the `context` event: when a handler changes a message, Pi moves every later change of the system prompt
    // and tools to the start of the request, and the provider's prompt cache is lost.
    const { agent } = session;
    const { transformContext } = agent;
    agent.transformContext = async (original, signal) => {
      const messages = (await transformContext?.(original, signal)) ?? original;
      return (await harmless(() => notes.addTo(messages))) ?? messages;
    };
    agent.subscribe((event) => harmless(() => this.#watchExtensionsAtEnd(event)));
  }

  /**
   * Counts what extensions do to the prompt's files after the agent's last message, such as formatting them, as the
   * prompt's work. Pi has run their handlers of an event by the time that we hear of it.
   */
  async #watchExtensionsAtEnd(event: Parameters<Parameters<AgentSession["agent"]["subscribe"]>[0]>[0]) {
    const [work, id] = [this.#work, "extensions"];
    if (!work?.isOpen) return;
    if (event.type === "turn_start" || event.type === "agent_end") return void (await work.after(id));
    if (event.type !== "message_end" || event.message.role !== "assistant") return;
    const isHandled = ["turn_end", "agent_end"].some((type) => this.#session.extensionRunner.hasHandlers(type));
    if (isHandled && event.message.stopReason !== "toolUse") await work.before({ id, caller: "extension" });
  }

  /** Our extension in this session. /reload replaces it, or takes it away. */
  #host() {
    return state.hosts.get(this.#session.sessionManager);
  }

  /** The latest of the user's messages on the current branch. */
  #promptEntry() {
    const branch = this.#session.sessionManager.getBranch();
    return branch.findLast((entry) => entry.type === "message" && entry.message.role === "user");
  }

  origin(): Origin {
    state.conversation = this;
    const { sessionId, sessionManager } = this.#session;
    return { conversation: sessionId, entry: this.#promptEntry()?.id, cwd: sessionManager.getCwd() };
  }

  begin(): Stretch {
    state.conversation = this;
    const label = "main agent";
    const work = new Work(() => {
      const { sessionId, sessionFile: transcript, sessionManager } = this.#session;
      // Work that a background notice set off belongs to the prompt before it.
      const entry = this.#promptEntry();
      const prompt = entry?.type === "message" && entry.message.role === "user" ? textOf(entry.message) : undefined;
      const about = {
        source: "prompt" as const,
        prompt,
        conversation: sessionId,
        entry: entry?.id,
        transcript,
      };
      return { cwd: sessionManager.getCwd(), label, about };
    });
    this.#work = work;
    return {
      work,
      finish: async (late) => {
        const record = await work.finish(late);
        if (record?.receipt) this.#tell([{ ...record, label }]);
      },
    };
  }

  async #runnersReports(isWanted: Names) {
    const { sessionId, sessionManager } = this.#session;
    const stored = new Map<string, Receipt>();
    for (const folder of new Set([sessionManager.getCwd(), ...otherProjects()])) {
      // A runner that was killed has stored none.
      await receipts().recover(folder);
      for (const receipt of await receipts().list(folder, SEARCHED_RECEIPTS)) stored.set(receipt.id, receipt);
    }
    const told = this.#toldIds();
    const wanted = [...stored.values()].filter(
      ({ id, about }) =>
        about?.source === "subagent" &&
        about.conversation === sessionId &&
        !told.has(id) &&
        about.runId !== undefined &&
        // The notices of pi-subagents 0.67 give only the transcript.
        (isWanted(about.runId) || isWanted(about.transcript)),
    );
    const reports = wanted.toReversed().map(async (receipt) => ({
      ...(await receipts().report(receipt.id)),
      label: receipt.label,
      receipt,
    }));
    return Promise.all(reports);
  }

  /** Shows the user a receipt to which its full scan has added files. */
  tellAmended(record: TaskRecord) {
    const host = this.#host();
    if (!host) return;
    const lines = ["The last scan found more changes.", record.summary, ...warningsOf(record)];
    say(host.ctx, lines.join("\n"), "warning");
  }

  #toldIds() {
    this.#told ??= toldReceipts(this.#session.sessionManager);
    return this.#told;
  }

  /** Shows the user the reports that are still untold, keeps in the session that they now are, and gives them. */
  #tell(reports: Report[]) {
    const untold = reports.filter(({ receipt }) => {
      if (receipt && this.#toldIds().has(receipt.id)) return false;
      if (receipt) this.#toldIds().add(receipt.id);
      return true;
    });
    const host = this.#host();
    if (!host) return untold;
    const stored = untold.flatMap(({ receipt }) => receipt ?? []);
    if (stored.length > 0) host.pi.appendEntry(RECEIPTS_ENTRY, receiptsEntry(stored));
    const warnings = untold.flatMap(warningsOf);
    if (warnings.length > 0) say(host.ctx, warnings.join("\n"), "warning");
    return untold;
  }
}
