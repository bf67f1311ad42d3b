// Bringing tickets' results and their children's questions to the conversation, each once.

import { say } from "../terminal.ts";
import { messageOf, oneLine, textOf } from "../text.ts";
import { type Answer, answerWith } from "./answer.ts";
import type { Batch } from "./batch.ts";
import { QUESTION_MESSAGE, RESULT_MESSAGE, RUN_MESSAGE } from "./definition.ts";
import type { Delegation } from "./delegation.ts";
import type { Task } from "./task.ts";
import { noteTold } from "./ticket-entries.ts";
import { waitUntil } from "./waiting.ts";

/**
 * While the model works, news is kept here until its turn ends. In Pi's own queue, Esc would drop a result, and a
 * question could be answered by the user before the model read it.
 */
export class Delivery {
  readonly #delegation: Delegation;
  /** The tickets that have ended, and whose result the model has not been given. */
  readonly #results = new Set<Batch>();

  constructor(delegation: Delegation) {
    this.#delegation = delegation;
    const { pi, ctx } = delegation;
    delegation.watch(() => this.#sendIfIdle());
    pi.on("turn_end", () => void this.#send());
    pi.on("agent_settled", () => void this.#send());
    if (!ctx.hasUI) pi.on("agent_before_settle", (_event, { signal }) => this.#holdRunOpen(signal));
  }

  /** Takes the result of a ticket that has just settled. */
  add(ticket: Batch): void {
    if (ticket.isAbandoned) return;
    this.#results.add(ticket);
    this.#sendIfIdle();
  }

  /** The batch as a tool's answer. The result or the questions in it are then not sent as messages too. */
  handOver(batch: Batch, note?: string): Answer {
    if (!batch.isLive) {
      this.#results.delete(batch);
      noteTold(this.#delegation.pi, batch.id);
    }
    for (const { question } of batch.tasks) if (question) question.isAnnounced = true;
    return answerWith(batch, note);
  }

  /** Whether a child has a question for the model that it has not been given. */
  get hasNewQuestion(): boolean {
    return this.#delegation.liveTickets.some((ticket) => asksModel(ticket) && ticket.tasks.some(hasNewQuestion));
  }

  #sendIfIdle(): void {
    if (!this.#delegation.isClosed && !this.#delegation.ctx.signal) this.#send();
  }

  /** Sends all the news, and tells whether there was any. */
  #send(): boolean {
    const asking = this.#delegation.liveTickets.filter(({ tasks }) => tasks.some(hasNewQuestion));
    const tickets = [...this.#results, ...asking];
    this.#results.clear();
    for (const ticket of tickets) {
      try {
        if (ticket.isLive) this.#sendQuestions(ticket);
        else this.#sendResult(ticket);
      } catch (error) {
        console.error(
          `pi-native-subagents: ticket ${ticket.id} could not be delivered, and can still be polled: ${messageOf(error)}`,
        );
      }
    }
    return tickets.length > 0;
  }

  #sendResult(ticket: Batch): void {
    const { pi, ctx } = this.#delegation;
    const { content, details } = answerWith(ticket);
    const text = textOf(content);
    if (ticket.leftBehind) {
      pi.sendMessage(
        {
          customType: RESULT_MESSAGE,
          content: `This ticket was started on another branch of the conversation.\n\n${text}`,
          details: { ...details, crossLeafDelivery: true },
          display: true,
        },
        { deliverAs: "nextTurn" },
      );
      say(ctx, `Ticket ${ticket.id}, from another branch, has ended. Its result goes with your next message.`);
    } else if (ticket.isUsers) {
      pi.sendMessage({ customType: RUN_MESSAGE, content: text, details, display: true }, { triggerTurn: false });
    } else {
      this.#wake(RESULT_MESSAGE, { content, details });
    }
  }

  #sendQuestions(ticket: Batch): void {
    if (asksModel(ticket)) {
      this.#wake(QUESTION_MESSAGE, this.handOver(ticket));
      return;
    }
    const { ctx } = this.#delegation;
    for (const { question, label, name } of ticket.tasks) {
      if (!question || question.isAnnounced) continue;
      question.isAnnounced = true;
      const how = `To answer: /delegate steer ${ticket.id}/${name} <answer>`;
      if (ctx.hasUI) say(ctx, `Subagent ${label} asks: ${oneLine(question.text, 2000)}\n${how}`, "warning");
      else question.close();
    }
  }

  /** Sends a message that gives the model a turn, unless the user has just interrupted it. */
  #wake(customType: string, { content, details }: Answer): void {
    const { pi, ctx } = this.#delegation;
    pi.sendMessage(
      { customType, content: textOf(content), details, display: true },
      { deliverAs: "steer", triggerTurn: !ctx.signal?.aborted },
    );
  }

  /** Without a UI, Pi exits as soon as the model stops. So the run is held open until there is news for it. */
  async #holdRunOpen(signal: AbortSignal | undefined): Promise<undefined> {
    if (this.#send()) return;
    const tickets = this.#delegation.liveTickets;
    if (tickets.length === 0) return;
    // Nobody is left who could resume a paused ticket, or answer a question that the model has passed over.
    for (const ticket of tickets) {
      ticket.pause.resume();
      for (const { question } of ticket.tasks) question?.close();
    }
    const hasNews = (ticket: Batch) => !ticket.isLive || ticket.tasks.some(({ question }) => question);
    await waitUntil(this.#delegation, () => tickets.some(hasNews), signal);
    this.#send();
  }
}

/** Whether the ticket's questions go to the model. The model knows nothing of the user's own, or of another branch's. */
function asksModel({ isUsers, leftBehind }: Batch): boolean {
  return !isUsers && !leftBehind;
}

function hasNewQuestion({ question }: Task): boolean {
  return question?.isAnnounced === false;
}
