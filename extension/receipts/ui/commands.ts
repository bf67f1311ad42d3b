// The commands that show, undo and redo a receipt.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { RestoreDirection } from "../../../index.js";
import { count } from "../../text.ts";
import type { ReceiptService } from "../service.ts";
import { showDiff } from "./diff.ts";
import { restore } from "./restore.ts";

export const RECEIPT_SUBCOMMANDS = {
  diff: "[receipt]  Show what a task changed",
  undo: "<receipt> [file…] [--yes] [--ambiguous]  Take a task's changes back",
  redo: "<receipt> [file…] [--yes] [--ambiguous]  Make them again",
};
const LISTED_RECEIPTS = 20;

export class ReceiptCommands {
  readonly #service: ReceiptService;

  constructor(service: ReceiptService) {
    this.#service = service;
  }

  /** Runs a line that starts with one of the subcommands. Gives any reply that it has not shown itself. */
  async run(line: string, ctx: ExtensionContext): Promise<string | undefined> {
    // A file name with spaces is quoted as JSON, as alerts print it.
    const [name, ...words] = line.match(/"(?:[^"\\]|\\.)*"|\S+/g) ?? [];
    if (name === "undo" || name === "redo") return void (await this.#restore(name, words, ctx));
    const { receipts, cwd } = this.#service;
    const receipt = words[0] ? await receipts.get(words[0]) : (await receipts.list(cwd, 1))[0];
    if (!receipt) return "This project has no receipts.";
    return void (await showDiff(ctx, receipt));
  }

  /** The newest receipts, each as its id and a description. */
  async recent(): Promise<[string, string][]> {
    const receipts = await this.#service.receipts.list(this.#service.cwd, LISTED_RECEIPTS).catch(() => []);
    return receipts.map(({ id, label, files }) => [id, `${label}, ${count(files.length, "file")}`]);
  }

  async #restore(direction: RestoreDirection, words: string[], ctx: ExtensionContext): Promise<void> {
    const flags = words.filter((word) => word.startsWith("-"));
    const [id, ...paths] = words
      .filter((word) => !word.startsWith("-"))
      .map((word): string => (word.startsWith('"') ? JSON.parse(word) : word));
    if (!id || flags.some((flag) => flag !== "--yes" && flag !== "--ambiguous")) {
      const recent = (await this.recent()).slice(0, 5).map((entry) => `\n  ${entry.join("  ")}`);
      throw new Error(`Usage: /delegate ${direction} ${RECEIPT_SUBCOMMANDS[direction]}${recent.join("")}`);
    }
    const request = {
      id,
      direction,
      ambiguous: flags.includes("--ambiguous"),
      paths: paths.length > 0 ? paths : undefined,
    };
    await restore(this.#service, ctx, request, flags.includes("--yes"));
  }
}
