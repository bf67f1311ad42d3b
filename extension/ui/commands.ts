// `/delegate` and its subcommands, which are for people.

import { writeFileSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { inspectAgents } from "../../lib/internal.js";
import { type Arguments, isHelp, Syntax, wordsOf } from "../arguments.ts";
import { answerWith } from "../delegate/answer.ts";
import type { Batch } from "../delegate/batch.ts";
import type { Delegation } from "../delegate/delegation.ts";
import { readParent } from "../delegate/parent.ts";
import { agentList } from "../delegate/report/agents.ts";
import type { Task } from "../delegate/task.ts";
import { cancelTarget, rosterLine, setPaused, steer } from "../delegate/tickets.ts";
import type { DelegateTool } from "../delegate/tool.ts";
import { showOverlay } from "../overlay.ts";
import { PROPOSAL_SUBCOMMANDS, ProposalCommands } from "../proposals/commands.ts";
import type { ReceiptService } from "../receipts/service.ts";
import { ReceiptCommands } from "../receipts/ui/commands.ts";
import { plain, say } from "../terminal.ts";
import { messageOf, oneLine, textOf } from "../text.ts";
import { Browser } from "./browser.ts";

const SYNTAX = new Syntax("/delegate", {
  run: { operands: ["<agent>", "<prompt>"], endsInText: true, purpose: "Start a subagent yourself" },
  agents: { purpose: "List the agents, with their sources and any problem" },
  pause: { operands: ["[ticket]"], purpose: "Let running responses finish, then send nothing more" },
  resume: { operands: ["[ticket]"], purpose: "Go on after a pause" },
  cancel: { operands: ["[ticket]", "[task]"], purpose: "Stop a ticket, or one task" },
  steer: {
    operands: ["<task>", "<text>"],
    endsInText: true,
    purpose: "Tell a running subagent something, or answer it",
  },
  ...PROPOSAL_SUBCOMMANDS,
  doctor: { purpose: "Show what is loaded and swapped" },
});

export class Commands {
  readonly #delegation: Delegation;
  readonly #tool: DelegateTool;
  readonly #receipts: ReceiptCommands;
  readonly #proposals: ProposalCommands;
  readonly #history: ReceiptService["history"];
  readonly #doctor: () => Promise<string>;

  constructor(delegation: Delegation, tool: DelegateTool, receipts: ReceiptService, doctor: () => Promise<string>) {
    this.#delegation = delegation;
    this.#tool = tool;
    this.#receipts = new ReceiptCommands(receipts);
    this.#proposals = new ProposalCommands(delegation);
    this.#history = receipts.history;
    this.#doctor = doctor;
  }

  async run(line: string, ctx: ExtensionContext): Promise<void> {
    try {
      const reply = await this.#dispatch(line.trim(), ctx);
      if (reply) say(ctx, reply);
    } catch (error) {
      failProcess(ctx);
      say(ctx, messageOf(error), "error");
    }
  }

  async complete(prefix: string): Promise<AutocompleteItem[] | null> {
    const [, name = "", space] = prefix.match(/^(\S*)(\s+)?/) ?? [];
    const options: [string, string][] = space ? await this.#arguments(name).catch(() => []) : SYNTAX.completions();
    const items = options.map(([word, description]) => ({
      value: space ? `${name} ${word}` : word,
      label: word,
      description: plain(description),
    }));
    // Once the word is whole there is nothing to offer, and Enter runs the command.
    const matching = items.filter(({ value }) => value.startsWith(prefix) && value !== prefix);
    return matching.length > 0 ? matching : null;
  }

  async #arguments(name: string): Promise<[string, string][]> {
    if (["pause", "resume", "cancel"].includes(name))
      return this.#delegation.live.map((batch) => [batch.id, rosterLine(batch)]);
    if (Object.hasOwn(PROPOSAL_SUBCOMMANDS, name)) return this.#proposals.completions();
    if (name === "run") {
      const { host } = await readParent(this.#delegation, this.#delegation.ctx);
      const byName = Map.groupBy(host.catalog.agents, (agent) => agent.name);
      return [...byName].map(([agent, [first]]) => [agent, oneLine(first?.description ?? "", 60)]);
    }
    if (name === "steer")
      return this.#liveTasks().map(({ task, reference }) => [reference, oneLine(task.launch.prompt, 60)]);
    return [];
  }

  async #dispatch(line: string, ctx: ExtensionContext): Promise<string | undefined> {
    const [name] = wordsOf(line);
    if (name === undefined) return this.#holdingQuestions(ctx, () => this.#browse(ctx));
    if (isHelp(line)) return usage();
    if (!SYNTAX.has(name)) throw new Error(`Unknown subcommand '${name}'.\n${usage()}`);
    const args = await this.#parse(name, line);
    const { operands } = args;
    switch (name) {
      case "doctor":
        return this.#doctor();
      case "agents": {
        const { host } = await readParent(this.#delegation, ctx);
        return agentList(await inspectAgents(host), host.catalog).join("\n");
      }
      case "run":
        return this.#run(args, ctx);
      case "pause":
      case "resume":
        return setPaused(this.#batch(operands[0]), name === "pause");
      case "cancel": {
        const [found] =
          operands.length === 1 && !this.#delegation.batches.some(({ id }) => id === operands[0])
            ? this.#tasksNamed(operands[0])
            : [];
        return (
          found ? cancelTarget(found.batch, found.task.name) : cancelTarget(this.#batch(operands[0]), operands[1])
        ).cancel();
      }
      case "steer": {
        const [reference, text = ""] = operands;
        const [found] = this.#tasksNamed(reference);
        if (!found)
          throw new Error(
            `No running task is called '${reference}'. There are: ${
              this.#liveTasks()
                .map((live) => live.reference)
                .join(", ") || "none"
            }.`,
          );
        return steer(found.batch, found.task.name, { from: "user", text });
      }
      case "proposals":
      case "apply":
      case "discard":
        return this.#holdingQuestions(ctx, () => this.#proposals.dispatch(name, args, ctx));
    }
  }

  /** An error about a proposal also lists those that are held. */
  async #parse(name: keyof typeof SYNTAX.subcommands, line: string): Promise<Arguments> {
    try {
      return SYNTAX.parse(name, line);
    } catch (error) {
      if (!Object.hasOwn(PROPOSAL_SUBCOMMANDS, name)) throw error;
      throw new Error(`${messageOf(error)}\n${await this.#proposals.listing()}`);
    }
  }

  /** A question that opened under an overlay would take the user's keys unseen, so it waits until `show` ends. */
  #holdingQuestions<T>(ctx: ExtensionContext, show: () => Promise<T>): Promise<T> {
    return ctx.mode === "tui" ? this.#delegation.questions.run(show) : show();
  }

  async #browse(ctx: ExtensionContext): Promise<string | undefined> {
    if (ctx.mode !== "tui") {
      const roster = this.#delegation.batches.map(rosterLine).join("\n") || "No subagent has run in this session.";
      return `${roster}\n${await this.#proposals.reminder("See /delegate proposals.")}`.trimEnd();
    }
    const browser = new Browser(this.#delegation, this.#history);
    browser.tell(await this.#proposals.reminder("Press o to review."));
    for (;;) {
      const request = await showOverlay(ctx, browser);
      if (!request) return undefined;
      if (request.action === "proposals") return void (await this.#proposals.browse(ctx));
      if ("receipt" in request) return this.#receipts.dispatch(`${request.action} ${request.receipt}`, ctx);
      browser.tell(await direct(request.action, request.batch, request.task, ctx).catch(messageOf));
    }
  }

  async #run({ operands: [agent = "", prompt = ""] }: Arguments, ctx: ExtensionContext): Promise<string | undefined> {
    const ticket = await this.#tool.run(agent, prompt, ctx);
    if (ctx.hasUI) return `Started ${agent} as ticket ${ticket.id}. Its result will appear here.`;
    // Without a UI, Pi exits when the command returns. It keeps `process.stdout` for the model's answer.
    await ticket.settled;
    if (ticket.status !== "done") failProcess(ctx);
    if (ctx.mode === "print") writeFileSync(1, `${plain(textOf(answerWith(ticket).content))}\n`);
    return undefined;
  }

  /** The batch with this id, or without one the only live batch. */
  #batch(id: string | undefined): Batch {
    const { batches, live } = this.#delegation;
    const [batch, another] = id ? batches.filter((candidate) => candidate.id === id) : live;
    if (another) throw new Error(`Say which ticket:\n${live.map(rosterLine).join("\n")}`);
    if (!batch) throw new Error(id ? `Ticket '${id}' not found.` : "No ticket is running.");
    return batch;
  }

  /** The tasks that have not ended, each with the shortest reference that means it alone. */
  #liveTasks(): { batch: Batch; task: Task; reference: string }[] {
    const all = this.#delegation.live.flatMap((batch) =>
      batch.tasks.filter((task) => !task.hasEnded).map((task) => ({ batch, task })),
    );
    const byName = Map.groupBy(all, ({ task }) => task.name);
    return all.map(({ batch, task }) => ({
      batch,
      task,
      reference: byName.get(task.name)?.length === 1 ? task.name : `${batch.id}/${task.name}`,
    }));
  }

  #tasksNamed(name: string | undefined): { batch: Batch; task: Task }[] {
    return this.#liveTasks().filter(
      ({ batch, task, reference }) => name === reference || name === `${batch.id}/${task.name}`,
    );
  }
}

function usage(): string {
  return `${SYNTAX.usage({ purpose: "Open the browser" })}\nTo see or undo what a subagent changed, use /receipts.`;
}

/** Without a UI a script is reading Pi's exit code, which Pi itself sets only for the model's errors. */
function failProcess({ hasUI }: ExtensionContext): void {
  if (!hasUI) process.exitCode = 1;
}

/** Asks for the message to steer a task with, or for a yes to cancel it. Gives what came of that. */
async function direct(action: "steer" | "cancel", batch: Batch, task: Task, { ui }: ExtensionContext): Promise<string> {
  if (action === "steer") {
    const title = task.question
      ? `Answer ${task.label}: ${oneLine(task.question.text, 400)}`
      : `Message for ${task.label}`;
    const text = (await ui.input(plain(title)))?.trim();
    return text ? steer(batch, task.name, { from: "user", text }) : "";
  }
  const agreed = await ui.confirm(plain(`Cancel ${task.label}?`), "Changes that it has made stay, and can be undone.");
  return agreed ? cancelTarget(batch, task.name).cancel() : "";
}
