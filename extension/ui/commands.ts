// `/delegate` and its subcommands, which are for people.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import type { Batch } from "../delegate/batch.ts";
import type { Delegation } from "../delegate/delegation.ts";
import type { Task } from "../delegate/task.ts";
import { cancelTarget, rosterLine, setPaused } from "../delegate/tickets.ts";
import { showOverlay } from "../overlay.ts";
import { RECEIPT_SUBCOMMANDS, type ReceiptCommands } from "../receipts/ui/commands.ts";
import { plain, say } from "../terminal.js";
import { messageOf, oneLine } from "../text.ts";
import { Browser } from "./browser.ts";

const SUBCOMMANDS = {
  pause: "[ticket]  Let running responses finish, then send nothing more",
  resume: "[ticket]  Go on after a pause",
  cancel: "[ticket] [task]  Stop a ticket, or one task",
  steer: "<task> <text>  Tell a running subagent something",
  ...RECEIPT_SUBCOMMANDS,
  doctor: "Show what is loaded and swapped",
};

export class Commands {
  readonly #delegation: Delegation;
  readonly #receipts: ReceiptCommands;
  readonly #doctor: () => string;

  constructor(delegation: Delegation, receipts: ReceiptCommands, doctor: () => string) {
    this.#delegation = delegation;
    this.#receipts = receipts;
    this.#doctor = doctor;
  }

  async run(line: string, ctx: ExtensionContext): Promise<void> {
    try {
      const reply = await this.#dispatch(line.trim(), ctx);
      if (reply) say(ctx, reply);
    } catch (error) {
      say(ctx, messageOf(error), "error");
    }
  }

  async complete(prefix: string): Promise<AutocompleteItem[] | null> {
    const [, name = "", space] = prefix.match(/^(\S*)(\s+)?/) ?? [];
    const options: [string, string][] = space ? await this.#arguments(name) : Object.entries(SUBCOMMANDS);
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
    if (name === "steer")
      return this.#liveTasks().map(({ task, reference }) => [reference, oneLine(task.launch.prompt, 60)]);
    return name in RECEIPT_SUBCOMMANDS ? this.#receipts.recent() : [];
  }

  async #dispatch(line: string, ctx: ExtensionContext): Promise<string | undefined> {
    const [name, ...words] = line.split(/\s+/);
    switch (name) {
      case "":
        return this.#browse(ctx);
      case "doctor":
        return this.#doctor();
      case "pause":
      case "resume":
        return setPaused(this.#batch(words[0]), name === "pause");
      case "cancel": {
        const [found] =
          words.length === 1 && !this.#delegation.batches.some(({ id }) => id === words[0])
            ? this.#tasksNamed(words[0])
            : [];
        return (
          found ? cancelTarget(found.batch, found.task.name) : cancelTarget(this.#batch(words[0]), words[1])
        ).cancel();
      }
      case "steer": {
        const [, reference, text] = line.match(/^steer\s+(\S+)\s+(.+)$/s) ?? [];
        if (!text) throw new Error(`Usage: /delegate steer ${SUBCOMMANDS.steer}`);
        const [found] = this.#tasksNamed(reference);
        if (!found)
          throw new Error(
            `No running task is called '${reference}'. There are: ${
              this.#liveTasks()
                .map((live) => live.reference)
                .join(", ") || "none"
            }.`,
          );
        found.task.steer(text);
        return `Sent to ${found.task.label}. It reads it before its next request.`;
      }
      case "diff":
      case "undo":
      case "redo":
        return this.#receipts.run(line, ctx);
      default:
        throw new Error(
          [
            `Unknown subcommand '${name}'. /delegate alone opens the browser.`,
            ...Object.entries(SUBCOMMANDS).map((entry) => `  ${entry.join(" ")}`),
          ].join("\n"),
        );
    }
  }

  async #browse(ctx: ExtensionContext): Promise<string | undefined> {
    if (ctx.mode !== "tui")
      return this.#delegation.batches.map(rosterLine).join("\n") || "No subagent has run in this session.";
    const wish = await showOverlay(ctx, new Browser(this.#delegation));
    if (wish) return this.#receipts.run(`${wish.direction} ${wish.receipt}`, ctx);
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
