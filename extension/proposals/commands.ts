// `/delegate proposals`, `apply` and `discard`.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Proposal } from "../../lib/internal.js";
import type { Arguments } from "../arguments.ts";
import { showOverlay } from "../overlay.ts";
import { inline } from "../receipts/ui/entries.ts";
import { diffText } from "../receipts/ui/text.ts";
import { say } from "../terminal.ts";
import { count, messageOf } from "../text.ts";
import { apply, discard, type ProposalHost } from "./actions.ts";
import { listText, summary, verificationWarning } from "./text.ts";
import { ListView, type ProposalRequest, ReviewView } from "./views.ts";

export const PROPOSAL_SUBCOMMANDS = {
  proposals: { operands: ["[proposal]", "[file…]"], purpose: "List the changes that are held, or show one's diff" },
  apply: {
    operands: ["<proposal>", "[file…]"],
    flags: ["markers", "clean", "yes"],
    purpose: "Bring held changes to your files",
  },
  discard: { operands: ["<proposal>"], flags: ["yes"], purpose: "Throw held changes away" },
};
type Subcommand = keyof typeof PROPOSAL_SUBCOMMANDS;

export class ProposalCommands {
  readonly #host: ProposalHost;

  constructor(host: ProposalHost) {
    this.#host = host;
  }

  /** Gives any reply that it has not shown itself. */
  async dispatch(
    subcommand: Subcommand,
    { operands, flags }: Arguments,
    ctx: ExtensionContext,
  ): Promise<string | undefined> {
    const [name, ...named] = operands;
    if (!name) return ctx.mode === "tui" ? void (await this.browse(ctx)) : this.listing();
    if (flags.has("markers") && flags.has("clean")) throw new Error("Choose one of --markers and --clean.");

    const proposal = await this.#find(name);
    const [files, yes] = [named.length > 0 ? named : undefined, flags.has("yes")];
    if (subcommand === "discard") return discard(this.#host, ctx, proposal, yes);
    if (subcommand === "apply") {
      const onConflict = flags.has("markers") ? "markers" : flags.has("clean") ? "skip" : undefined;
      return apply(this.#host, ctx, proposal, { files, onConflict, yes });
    }
    if (ctx.mode === "tui") return void (await this.#review(ctx, proposal, files));
    const [, ...diff] = diffText(await this.#host.proposals.diff(proposal.id, files)).split("\n");
    const heading = `Proposal ${proposal.id} · ${summary(proposal)}\n${verificationWarning(proposal, true)}`;
    return [heading.trimEnd(), ...diff].join("\n");
  }

  /** The held proposals, as text. */
  async listing(): Promise<string> {
    return listText(await this.#list());
  }

  /** Each held proposal, as its id and a description. */
  async completions(): Promise<[string, string][]> {
    return (await this.#list()).map((proposal) => [proposal.id, summary(proposal)]);
  }

  /** Says how many proposals are held, followed by `hint`. Empty if none is. */
  async reminder(hint: string): Promise<string> {
    const { length } = await this.#list().catch(() => []);
    return length > 0 ? `${count(length, "proposal")} held. ${hint}` : "";
  }

  /** Shows the list in the TUI. It closes for a diff or a dialog, and then comes back. */
  async browse(ctx: ExtensionContext): Promise<void> {
    const view = new ListView();
    for (;;) {
      view.proposals = await this.#list();
      const request = await showOverlay(ctx, view);
      if (!request) return;
      view.message = await this.carryOut(ctx, request.action, request.proposal.id);
    }
  }

  /** Does what a key in a list asks for. Gives a line for that list to show. */
  async carryOut(ctx: ExtensionContext, action: ProposalRequest["action"], id: string): Promise<string> {
    const proposal = await this.#host.proposals.get(id);
    return action === "diff" ? this.#review(ctx, proposal) : this.#act(ctx, { action, proposal });
  }

  /** Shows a diff, at first only of `files`, until it is closed or the proposal is gone. Gives what last happened. */
  async #review(ctx: ExtensionContext, proposal: Proposal, files?: string[]): Promise<string> {
    const view = new ReviewView(this.#host.proposals, proposal, files);
    for (;;) {
      await view.diff.load();
      const request = await showOverlay(ctx, view);
      if (!request) return "";
      view.message = await this.#act(ctx, request);
      const rest = (await this.#list()).find(({ id }) => id === proposal.id);
      if (!rest) return view.message;
      [view.proposal, view.files] = [rest, undefined];
    }
  }

  /** Puts the whole report in the conversation, and gives its first line for the overlay that will cover it. */
  async #act(ctx: ExtensionContext, { action, proposal, paths, hunks }: ProposalRequest): Promise<string> {
    let report: string;
    try {
      report = await (action === "apply"
        ? apply(this.#host, ctx, proposal, { files: paths, hunks })
        : discard(this.#host, ctx, proposal));
      say(ctx, report);
    } catch (error) {
      report = messageOf(error);
      say(ctx, report, "error");
    }
    return inline(report.split("\n", 1).join());
  }

  #list(): Promise<Proposal[]> {
    return this.#host.proposals.list(this.#host.ctx.cwd);
  }

  /** The proposal with this id, or of the one task with this name. */
  async #find(name: string): Promise<Proposal> {
    const held = await this.#list();
    const [named, ...others] = held.filter(({ about }) => about?.name === name);
    if (named && others.length > 0)
      throw new Error(`Several tasks are called '${name}'. Give an id:\n${listText([named, ...others])}`);
    // A task can have worked in another project than this session's.
    return named ?? this.#host.proposals.get(name);
  }
}
