// Cutting and spelling text for reports.

/** At most the last `length` UTF-16 units, without half a character. It is a copy, so the whole can be freed. */
export function tail(text: string, length: number): string {
  return text.length <= length
    ? text
    : structuredClone(text.slice(text.length - length).replace(/^[\udc00-\udfff]/, ""));
}

/** The start of `text` on one line of at most `length` units. */
export function oneLine(text: string, length: number): string {
  const line = text
    .slice(0, length * 8)
    .replace(/\s+/g, " ")
    .trim();
  return line.length <= length ? line : `${line.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  return ms < 60_000 ? `${(ms / 1000).toFixed(1)}s` : `${Math.floor(ms / 60_000)}m${Math.floor(ms / 1000) % 60}s`;
}

/** An amount of money, with enough digits that a cheap task does not read as free. */
export function dollars(amount: number): string {
  return `$${amount.toFixed(amount >= 1 ? 2 : 4)}`;
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** The first `limit` items, and how many more there are. */
export function someOf(items: string[], limit: number): string {
  const more = items.length - limit;
  return items.slice(0, limit).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The text parts of a message's or a tool result's content. */
export function textOf(content: string | readonly { type: string; text?: string }[] | undefined): string {
  return typeof content === "string"
    ? content
    : (content ?? []).flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n");
}

/** A word that a POSIX shell reads as exactly `text`. */
export function shellWord(text: string): string {
  return /^[\w./:=@+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
