// Reading the arguments of a slash command, for `/delegate` and `/receipts` alike.

import { parseArgs } from "node:util";

export interface Subcommand {
  /** What it does, for the usage text and for completion. */
  purpose: string;
  /** As the usage text shows them: `<required>`, `[optional]`, and last perhaps `[several…]`. */
  operands?: readonly string[];
  /** Whether the last operand is the rest of the line, exactly as it was typed. Such a subcommand has no flags. */
  endsInText?: boolean;
  /** Without their dashes. */
  flags?: readonly string[];
  /** Whether it takes `-m <message>`, as `git commit` does. */
  takesMessage?: boolean;
}

export interface Arguments {
  operands: string[];
  flags: Set<string>;
  message?: string;
}

/** A name with spaces is quoted: as JSON, as alerts print it, or as in a shell. */
const WORD = /@?"(?:[^"\\]|\\.)*"|'[^']*'(?!\S)|\S+/g;
/** Pi's margins leave 78 of a terminal's usual 80 columns. */
const WIDTH = 78;

/** The words of a line as they were typed, with their quotes. */
export const wordsOf = (line: string): string[] => line.match(WORD) ?? [];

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

export const isHelp = (line: string) => ["help", "--help", "-h"].includes(line.trim());

/** The subcommands of one slash command. */
export class Syntax<Name extends string> {
  readonly #command: string;
  readonly subcommands: Record<Name, Subcommand>;

  constructor(command: string, subcommands: Record<Name, Subcommand>) {
    this.#command = command;
    this.subcommands = subcommands;
  }

  has(word = ""): word is Name {
    return Object.hasOwn(this.subcommands, word);
  }

  /** Reads a line that starts with the subcommand `name`. Throws what is wrong with it, and the usage. */
  parse(name: Name, line: string): Arguments {
    const { operands: expected = [], flags = [], endsInText, takesMessage } = this.subcommands[name];
    const words = [...line.matchAll(WORD)].slice(1);
    const textStart = endsInText ? words.splice(expected.length - 1)[0]?.index : undefined;
    // The words keep their quotes until they are sorted, so that a quoted "-x" is a name.
    const { tokens = [], positionals } = parseArgs({
      args: words.map(([word]) => word),
      options: takesMessage ? { message: { type: "string", short: "m" } } : {},
      strict: false,
      tokens: true,
    });
    const given = tokens.filter((token) => token.kind === "option");
    const messages = given.filter((option) => takesMessage && option.name === "message");
    const options = given.filter((option) => !messages.includes(option));
    const operands = [...positionals.map(unquote), ...(textStart === undefined ? [] : [line.slice(textStart)])];

    const unknown = options.find((option) => !flags.includes(option.name) || option.value !== undefined);
    if (unknown) throw this.misuse(name, `${name} has no option ${words[unknown.index]}.`);
    const missing = expected.find((operand, position) => operand.startsWith("<") && !operands[position]);
    if (missing) throw this.misuse(name, `${name} needs ${missing}.`);
    const surplus = this.takesSeveral(name) ? undefined : operands[expected.length];
    if (surplus !== undefined) throw this.misuse(name, `${name} has no use for ${quote(surplus)}.`);
    if (messages.some(({ value }) => value === undefined)) throw this.misuse(name, "-m needs a message.");
    const message = messages.map(({ value = "" }) => unquote(value)).join("\n\n");
    return { operands, flags: new Set(options.map((option) => option.name)), ...(messages.length > 0 && { message }) };
  }

  /** Whether the subcommand's last operand may be repeated. */
  takesSeveral(name: Name): boolean {
    return this.subcommands[name].operands?.at(-1)?.includes("…") ?? false;
  }

  /** An error that says `problem`, and then how the subcommand is used. */
  misuse(name: Name, problem: string): Error {
    return new Error(`${problem}\nUsage: ${this.#usageOf(name, this.subcommands[name])}`);
  }

  /** Each subcommand's name, and its description for a list of completions. */
  completions(): [string, string][] {
    return Object.entries<Subcommand>(this.subcommands).map(([name, subcommand]) => [
      name,
      `${synopsis(subcommand)}  ${subcommand.purpose}`.trimStart(),
    ]);
  }

  /** @param alone What the command does without a subcommand. */
  usage(alone: Subcommand): string {
    const all = Object.entries<Subcommand>({ "": alone, ...this.subcommands });
    return all.map(([name, subcommand]) => this.#usageOf(name, subcommand)).join("\n");
  }

  #usageOf(name: string, subcommand: Subcommand): string {
    const form = [this.#command, name, synopsis(subcommand)].filter(Boolean).join(" ");
    const line = `${form}  ${subcommand.purpose}`;
    return line.length <= WIDTH ? line : `${form}\n    ${subcommand.purpose}`;
  }
}

function synopsis({ operands = [], flags = [], takesMessage }: Subcommand): string {
  return [...operands, ...(takesMessage ? ["[-m <text>]"] : []), ...flags.map((flag) => `[--${flag}]`)].join(" ");
}
