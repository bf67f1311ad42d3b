// Completing the arguments of `/receipts`.

import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import type { HistoryEntry, ReceiptHistory, ReceiptState } from "../../../lib/internal.js";
import { quote, unquote, wordsOf } from "../../arguments.ts";
import { plain } from "../../terminal.ts";
import { briefly, lookupAll, lookupIn, ownFiles } from "./entries.ts";
import { FLAGS, type SubcommandName, SYNTAX } from "./syntax.ts";

const SEARCHED_RECEIPTS = 50;
const MAX_OFFERED = 50;
const USEFUL_STATES: Partial<Record<SubcommandName, ReceiptState[]>> = {
  undo: ["applied", "partly-undone"],
  redo: ["undone", "partly-undone"],
  stage: ["applied", "partly-undone"],
  commit: ["applied", "partly-undone"],
  rewind: ["applied", "partly-undone", "undone"],
  unrewind: [],
};

/** A word, and its description. */
type Option = [string, string];

export async function complete(
  history: ReceiptHistory,
  prefix: string,
  ctx: ExtensionContext,
): Promise<AutocompleteItem[] | null> {
  const words = wordsOf(prefix);
  const typed = /\S$/.test(prefix) ? (words.pop() ?? "") : "";
  const options = await optionsAfter(words, typed, history, ctx).catch(() => []);
  // Once the word is whole there is nothing to offer, and Enter runs the command.
  if (options.some(([word]) => word === typed)) return null;
  const items = [...new Map(options.toReversed())]
    .toReversed()
    .filter(([word]) => (word.startsWith(typed) || unquote(word).startsWith(typed)) && !words.includes(word))
    .slice(0, MAX_OFFERED)
    .map(([word, description]) => ({
      value: prefix.slice(0, prefix.length - typed.length) + word,
      label: plain(word),
      description: plain(description),
    }));
  return items.length > 0 ? items : null;
}

async function optionsAfter(
  [subcommand, ...words]: string[],
  typed: string,
  history: ReceiptHistory,
  ctx: ExtensionContext,
): Promise<Option[]> {
  const recent = async () => (await history.list({ cwd: ctx.cwd, most: SEARCHED_RECEIPTS })).entries;
  if (subcommand === undefined) return [...SYNTAX.completions(), ...(typed ? (await recent()).flatMap(filesOf) : [])];
  if (!SYNTAX.has(subcommand)) return [];
  if (typed.startsWith("-"))
    return (SYNTAX.subcommands[subcommand].flags ?? []).map((flag) => [`--${flag}`, FLAGS[flag] ?? ""]);
  if (words.includes("--all")) return filesOf(await history.find(lookupAll(ctx, [])));
  const name = words.find((word) => !word.startsWith("-"));
  if (name) return SYNTAX.takesSeveral(subcommand) ? filesOf(await history.find(lookupIn(ctx, unquote(name)))) : [];

  const entries = (await recent()).filter(({ state }) => USEFUL_STATES[subcommand]?.includes(state) ?? true);
  const ids = entries.map((entry): Option => [entry.receipt.id, briefly(entry)]);
  const names = entries.flatMap((entry): Option[] =>
    entry.receipt.about?.name ? [[quote(entry.receipt.about.name), briefly(entry)]] : [],
  );
  const listed = SYNTAX.subcommands[subcommand].flags?.includes("all") ? typed.replace(/[^,]*$/, "") : "";
  return (typed ? [...ids, ...names] : ids).map(([word, description]) => [listed + word, description]);
}

function filesOf({ receipt }: HistoryEntry): Option[] {
  return ownFiles(receipt).map(({ path, change }) => [quote(path), `${change} by ${receipt.label}`]);
}
