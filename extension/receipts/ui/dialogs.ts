// Questions whose text can be read in full, however long it is.

import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { type KeyId, matchesKey, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { hintLine, Scroller, showOverlay, type View } from "../../overlay.ts";
import { plain } from "../../terminal.ts";

/** How many rows of text Pi's own dialog can show in a terminal of 80 by 24, and how wide. It does not scroll. */
const DIALOG = { rows: 11, columns: 76 };
const QUESTION_HINTS = ["PgUp PgDn scroll · ↑↓ select · Enter choose · Esc cancel", "PgUp PgDn ↑↓ Enter Esc"];
const CHECKLIST_HINTS = [
  "↑↓ PgUp PgDn move · Space include · a all · Enter go on · Esc cancel",
  "↑↓ Space a Enter Esc",
];

const fitsDialog = ({ mode }: ExtensionContext, text: string) =>
  mode !== "tui" || wrapTextWithAnsi(plain(text), DIALOG.columns).length <= DIALOG.rows;

/** Gives the option that was chosen, or `undefined` for Esc. */
export function select(
  ctx: ExtensionContext,
  title: string,
  text: string,
  options: string[],
): Promise<string | undefined> {
  if (fitsDialog(ctx, `${title}\n${text}`)) return ctx.ui.select(plain(`${title}\n${text}`), options);
  return showOverlay(ctx, new Question(plain(title), plain(text), options));
}

export async function confirm(ctx: ExtensionContext, title: string, text: string): Promise<boolean> {
  if (fitsDialog(ctx, `${title}\n${text}`)) return ctx.ui.confirm(plain(title), plain(text));
  return (await select(ctx, title, text, ["Yes", "No"])) === "Yes";
}

/** A rule under a window onto `total` rows, which says how many are out of sight. */
function rule(label: string, scroller: Scroller, [total, room]: [number, number], width: number, theme: Theme): string {
  const below = total - scroller.top - room;
  const facts = [label, scroller.top > 0 && `${scroller.top} more above`, below > 0 && `${below} more below`];
  const text = facts.filter(Boolean).join(" · ");
  return theme.fg("muted", (text && `─ ${text} `).padEnd(width, "─"));
}

class Question implements View<string> {
  readonly #title: string;
  readonly #text: string;
  readonly #options: string[];
  readonly #scroller = new Scroller("top");
  #wrapped = { width: 0, rows: [] as string[] };
  #position = 0;

  constructor(title: string, text: string, options: string[]) {
    [this.#title, this.#text, this.#options] = [title, text, options];
  }

  press(key: string): string | undefined {
    if (matchesKey(key, "enter")) return this.#options[this.#position];
    if (matchesKey(key, "up")) this.#position = Math.max(0, this.#position - 1);
    else if (matchesKey(key, "down")) this.#position = Math.min(this.#options.length - 1, this.#position + 1);
    else this.#scroller.press(key);
    return undefined;
  }

  draw(width: number, height: number, theme: Theme): string[] {
    if (this.#wrapped.width !== width) this.#wrapped = { width, rows: wrapTextWithAnsi(this.#text, width) };
    const [{ rows }, room] = [this.#wrapped, Math.max(1, height - this.#options.length - 3)];
    return [
      theme.bold(this.#title),
      ...this.#scroller.window(rows, room),
      rule("", this.#scroller, [rows.length, room], width, theme),
      ...this.#options.map((option, index) =>
        index === this.#position ? theme.fg("accent", `→ ${option}`) : `  ${option}`,
      ),
      hintLine("", QUESTION_HINTS, width, theme),
    ];
  }
}

export interface Item {
  name: string;
  /** Shown under the name. */
  details: string[];
}

/** A list from which any number of items are chosen. It starts with none, so a hasty Enter chooses nothing. */
export class Checklist implements View<number[]> {
  readonly #heading: [string, string];
  readonly #items: Item[];
  readonly #chosen = new Set<number>();
  readonly #scroller = new Scroller("top");
  #wrapped = { width: 0, items: [] as string[][] };
  #position = 0;
  #page = 1;

  constructor(title: string, explanation: string, items: Item[]) {
    [this.#heading, this.#items] = [[title, explanation], items];
  }

  /** Enter gives the positions of the chosen items. */
  press(key: string): number[] | undefined {
    const [chosen, all] = [this.#chosen, this.#items.length];
    const steps = { up: -1, down: 1, pageUp: -this.#page, pageDown: this.#page, home: -all, end: all };
    const step = Object.entries(steps).find(([name]) => matchesKey(key, name as KeyId))?.[1] ?? 0;
    this.#position = Math.max(0, Math.min(all - 1, this.#position + step));
    if (matchesKey(key, "enter")) return [...chosen];
    if (matchesKey(key, "space")) chosen.delete(this.#position) || chosen.add(this.#position);
    else if (matchesKey(key, "a") && chosen.size === all) chosen.clear();
    else if (matchesKey(key, "a")) for (const index of this.#items.keys()) chosen.add(index);
    return undefined;
  }

  draw(width: number, height: number, theme: Theme): string[] {
    if (this.#wrapped.width !== width) {
      const wrap = ({ name, details }: Item) =>
        [plain(name), ...details.map((text) => theme.fg("muted", plain(text)))].flatMap((text) =>
          wrapTextWithAnsi(text, width - 6),
        );
      this.#wrapped = { width, items: this.#items.map(wrap) };
    }
    const [title, explanation] = this.#heading;
    const head = [theme.bold(title), ...wrapTextWithAnsi(explanation, width).slice(0, 2)];
    const box = (index: number) =>
      `${index === this.#position ? theme.fg("accent", "›") : " "} [${this.#chosen.has(index) ? "x" : " "}] `;
    const { items } = this.#wrapped;
    const rows = items.flatMap((item, index) => item.map((row, line) => (line === 0 ? box(index) : "      ") + row));
    const room = Math.max(1, height - head.length - 2);
    const start = items.slice(0, this.#position).flat().length;
    const end = start + (items[this.#position]?.length ?? 0);
    this.#scroller.jump(Math.min(start, Math.max(this.#scroller.top, end - room)));
    this.#page = Math.max(1, Math.floor((room * items.length) / rows.length));
    return [
      ...head,
      ...this.#scroller.window(rows, room),
      rule(`${this.#chosen.size} of ${items.length} included`, this.#scroller, [rows.length, room], width, theme),
      hintLine("", CHECKLIST_HINTS, width, theme),
    ];
  }
}
