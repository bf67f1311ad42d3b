// The two screens for proposals: their list, and the diff of one.

import type { Theme } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import type { Proposal, Proposals, ReceiptLookup } from "../../lib/internal.js";
import { hintLine, Scroller, type View, windowAround } from "../overlay.ts";
import { type Choice, DiffView } from "../receipts/ui/diff-view.ts";
import { LiveDiff } from "../receipts/ui/live-diff.ts";
import { detailLines, NONE_HELD, summary } from "./text.ts";

const LIST_HINTS = ["↑↓ proposal · Enter diff · A apply · D discard · Esc close", "↑↓ Enter A D Esc"];
const DIFF_HINTS = ["h apply hunk  a apply file or marks  A apply all  D discard", "h a A D"];

export interface ProposalRequest extends Choice {
  action: "diff" | "apply" | "discard";
  proposal: Proposal;
}

function wholeProposalRequest(key: string, proposal: Proposal): ProposalRequest | undefined {
  if (matchesKey(key, "shift+a")) return { action: "apply", proposal };
  return matchesKey(key, "shift+d") ? { action: "discard", proposal } : undefined;
}

export class ListView implements View<ProposalRequest> {
  proposals: Proposal[] = [];
  /** Shown in place of the keys, until the next key. */
  message = "";
  #position = 0;

  press(key: string): ProposalRequest | undefined {
    const proposal = this.#selected;
    this.message = "";
    if (!proposal) return undefined;
    if (matchesKey(key, "up")) this.#position = Math.max(0, this.#position - 1);
    else if (matchesKey(key, "down")) this.#position++;
    else if (matchesKey(key, "enter") || matchesKey(key, "d")) return { action: "diff", proposal };
    return wholeProposalRequest(key, proposal);
  }

  draw(width: number, height: number, theme: Theme): string[] {
    const selected = this.#selected;
    const details = selected ? [theme.fg("border", "─".repeat(width)), ...detailLines(selected)] : [NONE_HELD];
    const rows = windowAround(this.proposals, this.#position, height - details.length - 2).map(
      (each) => `${each === selected ? theme.fg("accent", "›") : " "} ${theme.fg("dim", each.id)} ${summary(each)}`,
    );
    const body = new Scroller("top").window([theme.bold("Proposals"), ...rows, ...details], height - 1);
    return [...body, hintLine(this.message, LIST_HINTS, width, theme)];
  }

  get #selected(): Proposal | undefined {
    this.#position = Math.max(0, Math.min(this.#position, this.proposals.length - 1));
    return this.proposals[this.#position];
  }
}

/** A receipt's diff screen, with a proposal's title and keys. */
export class ReviewView implements View<ProposalRequest> {
  proposal: Proposal;
  /** The only files to show. Unset for all. */
  files?: string[];
  /** Shown in place of the keys, until the next key. */
  message = "";
  readonly diff: LiveDiff;
  readonly #screen: DiffView;

  constructor(proposals: Proposals, proposal: Proposal, shownFiles?: string[]) {
    this.proposal = proposal;
    this.files = shownFiles;
    const diff = ({ files }: ReceiptLookup) => proposals.diff(proposal.id, files ?? this.files);
    this.diff = new LiveDiff({ diff }, { cwd: proposal.root });
    this.#screen = new DiffView(this.diff, DIFF_HINTS);
  }

  press(key: string): ProposalRequest | undefined {
    const { proposal } = this;
    const screen = this.#screen;
    const choice = matchesKey(key, "a") ? screen.choice : matchesKey(key, "h") && screen.selectedLines;
    this.message = "";
    if (choice) {
      // An apply changes the diff whose lines the marks name.
      screen.clearMarks();
      return { action: "apply", proposal, ...choice };
    }
    screen.navigate(key);
    return wholeProposalRequest(key, proposal);
  }

  draw(width: number, height: number, theme: Theme): string[] {
    const rows = this.#screen.draw(width, height, theme);
    const title = theme.bold(`Proposal ${this.proposal.id} · ${summary(this.proposal)}`);
    const top = this.diff.current ? [title] : rows.slice(0, 1);
    return [
      ...top,
      ...rows.slice(1, -1),
      this.message ? hintLine(this.message, [], width, theme) : (rows.at(-1) ?? ""),
    ];
  }
}
