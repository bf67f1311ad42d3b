// The subcommands of `/receipts`, and reading their arguments.

export const SUBCOMMANDS = {
  diff: "[receipt] [file…]  Show what a task changed",
  undo: "<receipt> [file…] [--yes] [--ambiguous]  Take a task's changes back",
  redo: "<receipt> [file…] [--yes] [--ambiguous]  Make them again",
  rewind: "<receipt> [--yes] [--ambiguous]  Undo it and all that followed in its conversation",
  unrewind: "[rewind] [--yes]  Take the last rewind back",
};
export type Subcommand = keyof typeof SUBCOMMANDS;

export const FLAGS = {
  "--yes": "Do not ask first",
  "--ambiguous": "Include changes that someone else may have made",
};

export interface Arguments {
  name?: string;
  files: string[];
  yes: boolean;
  ambiguous: boolean;
}

export const isSubcommand = (word = ""): word is Subcommand => Object.hasOwn(SUBCOMMANDS, word);
export const takes = (subcommand: Subcommand, argument: string) => SUBCOMMANDS[subcommand].includes(`[${argument}]`);

/** The words of a line as they were typed. A name with spaces is quoted: as JSON, as alerts print it, or as in a shell. */
export const wordsOf = (line: string): string[] => line.match(/@?"(?:[^"\\]|\\.)*"|'[^']*'(?!\S)|\S+/g) ?? [];

export const quote = (name: string) => (/^['-]|[\s"\p{Cc}]/u.test(name) ? JSON.stringify(name) : name);

export function unquote(word: string): string {
  const [, single, double] = word.match(/^(?:'(.*)'|@?"(.*)")$/s) ?? [];
  try {
    return double === undefined ? (single ?? word) : JSON.parse(`"${double}"`);
  } catch {
    // It is not JSON, so its backslashes are those of a Windows path.
    return double ?? word;
  }
}

/** Gives the arguments, or what is wrong with them. */
export function readArguments(subcommand: Subcommand, words: string[]): Arguments | string {
  const flags = words.filter((word) => word.startsWith("-"));
  const [name, ...files] = words.filter((word) => !word.startsWith("-")).map(unquote);
  const unknown = flags.find((flag) => !takes(subcommand, flag));
  if (unknown) return `${subcommand} has no option ${unknown}.`;
  if (files.length > 0 && !takes(subcommand, "file…")) return `${subcommand} takes no files.`;
  if (!name && SUBCOMMANDS[subcommand].startsWith("<")) return "Name a receipt.";
  return { name, files, yes: flags.includes("--yes"), ambiguous: flags.includes("--ambiguous") };
}
