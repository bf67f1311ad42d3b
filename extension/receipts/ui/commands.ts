// `/receipts` and its subcommands.

import { Writable } from "node:stream";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import type { HistoryEntry } from "../../../lib/internal.js";
import { isHelp, unquote, wordsOf } from "../../arguments.ts";
import { plain, say } from "../../terminal.ts";
import { messageOf } from "../../text.ts";
import type { ReceiptService } from "../service.ts";
import { commit } from "./commit.ts";
import { complete } from "./complete.ts";
import { disown } from "./disown.ts";
import { briefly, lookupAll, lookupIn } from "./entries.ts";
import { restore } from "./restore.ts";
import { offerRewind, rewind, unrewind } from "./rewind.ts";
import { browse, review } from "./screens.ts";
import { type SubcommandName, SYNTAX } from "./syntax.ts";
import { diffText, historyText } from "./text.ts";

const LISTED_AS_TEXT = 50;
const LISTED_IN_ERRORS = 5;

export class ReceiptCommands {
  readonly #service: ReceiptService;

  constructor(service: ReceiptService) {
    this.#service = service;
  }

  /** Runs what follows `/receipts`, and shows its reply or its error. */
  async run(line: string, ctx: ExtensionContext): Promise<void> {
    try {
      const reply = await this.#holdingQuestions(ctx, () => this.dispatch(line, ctx));
      if (reply && ctx.mode === "print") await printLine(reply);
      else if (reply) say(ctx, reply);
    } catch (error) {
      // Without a UI a script is reading Pi's exit code.
      if (!ctx.hasUI) process.exitCode = 1;
      say(ctx, messageOf(error), "error");
    }
  }

  /** Gives any reply that it has not shown itself. */
  async dispatch(line: string, ctx: ExtensionContext): Promise<string | undefined> {
    const service = this.#service;
    const { history } = service;
    const [subcommand] = wordsOf(line);
    if (isHelp(line))
      return SYNTAX.usage({
        operands: ["[text, path or file:line]"],
        purpose: "Browse the history, or see who wrote a line",
      });
    if (!SYNTAX.has(subcommand)) {
      const filter = wordsOf(line).map(unquote).join(" ");
      if (ctx.mode === "tui") return void (await browse(service, ctx, filter));
      return historyText(
        await history.list({ cwd: ctx.cwd, filter, most: LISTED_AS_TEXT }),
        filter,
        ctx.sessionManager.getSessionId(),
      );
    }

    const { operands, flags, message } = await this.#parse(subcommand, line, ctx);
    const [name, ...files] = operands;
    const [yes, ambiguous] = [flags.has("yes"), flags.has("ambiguous")];
    if (subcommand === "unrewind") return unrewind(service, ctx, { name, yes });
    const lookup = flags.has("all") ? lookupAll(ctx, operands) : lookupIn(ctx, name, files);
    if (subcommand === "diff" && ctx.mode !== "tui") return diffText(await history.diff(lookup));
    if (subcommand === "diff") return void (await review(service, ctx, await history.find(lookup)));
    if (subcommand === "disown") {
      const entry = await history.find(lookup);
      return disown(service, ctx, entry, { paths: entry.matchedFiles ?? [], yes });
    }
    const { entry, ...chosen } = await history.choose(lookup);
    if (subcommand === "stage" || subcommand === "commit")
      return commit(service, ctx, entry, { action: subcommand, ...chosen, message, yes, ambiguous });
    if (subcommand === "rewind")
      return rewind(service, ctx, entry, { yes, ambiguous, skipDamaged: flags.has("skip-damaged") });
    if (flags.has("markers") && flags.has("clean")) throw SYNTAX.misuse(subcommand, "Choose --markers or --clean.");
    const onConflict = flags.has("markers") ? "markers" : flags.has("clean") ? "skip" : undefined;
    return restore(service, ctx, entry, { direction: subcommand, ...chosen, onConflict, yes, ambiguous });
  }

  /** An error also lists the newest receipts, since the user may not know what to name. */
  async #parse(subcommand: SubcommandName, line: string, { cwd }: ExtensionContext) {
    try {
      const parsed = SYNTAX.parse(subcommand, line);
      if (["stage", "commit"].includes(subcommand) && !parsed.operands[0] && !parsed.flags.has("all"))
        throw SYNTAX.misuse(subcommand, `${subcommand} needs a receipt, several with commas between them, or --all.`);
      return parsed;
    } catch (error) {
      const { entries } = await this.#service.history.list({ cwd, most: LISTED_IN_ERRORS });
      throw new Error(messageOf(error) + listed(entries));
    }
  }

  complete(prefix: string, ctx: ExtensionContext): Promise<AutocompleteItem[] | null> {
    return complete(this.#service.history, prefix, ctx);
  }

  /** `entries` are those that `/tree` or `/fork` has left behind. */
  async offerRewind(entries: string[], ctx: ExtensionContext): Promise<void> {
    const reply = await this.#holdingQuestions(ctx, () => offerRewind(this.#service, ctx, entries)).catch(
      (error) => `The files were not rewound. ${messageOf(error)}\n/receipts can undo or rewind them later.`,
    );
    if (!reply) return;
    // Once this returns, Pi draws the conversation anew, and its status line would replace a notice of a lower level.
    const { ui } = ctx;
    setImmediate(() => ui.notify(plain(reply), "warning"));
  }

  #holdingQuestions<T>(ctx: ExtensionContext, show: () => Promise<T>): Promise<T> {
    const { delegation } = this.#service;
    return delegation && ctx.mode === "tui" ? delegation.holdingQuestions(show) : show();
  }
}

const listed = (entries: HistoryEntry[]) =>
  entries.map((entry) => `\n  ${entry.receipt.id}  ${briefly(entry)}`).join("");

/** In print mode Pi points `process.stdout.write` at stderr. The stream's own method still reaches the real one. */
function printLine(text: string): Promise<unknown> {
  return new Promise((written) => Writable.prototype.write.call(process.stdout, `${plain(text)}\n`, "utf8", written));
}
