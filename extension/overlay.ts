// The frame, scrolling and keys that the overlays share.

import type { ExtensionContext, Theme } from "@earendil-works/pi-coding-agent";
import { matchesKey, truncateToWidth } from "@earendil-works/pi-tui";

const MIN_ROWS = 14;
const MIN_COLUMNS = 25;
const HEIGHT_SHARE = 0.85;
const REDRAW_MS = 200;

export interface View<Outcome> {
  /** Exactly `height` lines. Longer ones are cut. */
  draw(width: number, height: number, theme: Theme): string[];
  /** Handles a key other than those that close. An outcome closes the overlay with it. */
  press(key: string): Outcome | undefined;
  /** Whether Escape is for `press` just now, as while text is being typed. */
  keepsEscape?(): boolean;
}

/** Shows a view in a centred frame, redrawn on a beat, until it is closed. */
export function showOverlay<Outcome>(ctx: ExtensionContext, view: View<Outcome>): Promise<Outcome | undefined> {
  return ctx.ui.custom<Outcome | undefined>(
    (tui, theme, _keys, done) => {
      const beat = setInterval(() => tui.requestRender(), REDRAW_MS).unref();
      return {
        dispose: () => clearInterval(beat),
        invalidate() {},
        handleInput(key) {
          const closes = (matchesKey(key, "escape") && !view.keepsEscape?.()) || matchesKey(key, "ctrl+c");
          const outcome = closes ? undefined : view.press(key);
          if (closes || outcome !== undefined) done(outcome);
          tui.requestRender();
        },
        render(width) {
          const fit = (line: string, columns: number) => truncateToWidth(line, columns, "…", true);
          const { rows, columns } = tui.terminal;
          if (rows < MIN_ROWS || columns < MIN_COLUMNS)
            return ["Too small.", "Enlarge, or Esc."].map((line) => fit(line, width));
          const border = (text: string) => theme.fg("border", text);
          const lines = view.draw(width - 4, Math.floor(rows * HEIGHT_SHARE) - 2, theme);
          const rule = "─".repeat(width - 2);
          return [
            border(`╭${rule}╮`),
            ...lines.map((line) => `${border("│")} ${fit(line, width - 4)} ${border("│")}`),
            border(`╰${rule}╯`),
          ];
        },
      };
    },
    { overlay: true, overlayOptions: { anchor: "center", width: "95%", maxHeight: `${HEIGHT_SHARE * 100}%` } },
  );
}

/** A view's last line: `message` if there is one, or else the first of `hints` that fits. */
export function hintLine(message: string, hints: string[], width: number, theme: Theme): string {
  if (message) return theme.fg("warning", message);
  return theme.fg("dim", hints.find((hint) => hint.length <= width) ?? hints.at(-1) ?? "");
}

/** At most `size` items, with the one at `position` as near their middle as it can be. */
export function windowAround<Item>(items: Item[], position: number, size: number): Item[] {
  const first = Math.max(0, Math.min(position - Math.floor(size / 2), items.length - size));
  return items.slice(first, first + size);
}

/** A window onto lines that may grow. At their end it follows them. */
export class Scroller {
  /** The first line shown. Infinity follows the end. */
  #top: number;
  /** The line that was jumped to. It may be at the top even if blank lines must then follow the last. */
  #anchor = 0;
  #last = { height: 1, bottom: 0 };

  constructor(start: "top" | "end") {
    this.#top = start === "top" ? 0 : Number.POSITIVE_INFINITY;
  }

  window(lines: string[], height: number): string[] {
    this.#last = { height, bottom: Math.max(0, lines.length - height, Math.min(this.#anchor, lines.length - 1)) };
    const { top } = this;
    return Array.from({ length: height }, (_, row) => lines[top + row] ?? "");
  }

  /** The first line shown. */
  get top(): number {
    return Math.min(this.#top, this.#last.bottom);
  }

  jump(line: number): void {
    this.#top = this.#anchor = line;
  }

  press(key: string): void {
    if (matchesKey(key, "pageUp")) this.move(-this.#last.height);
    else if (matchesKey(key, "pageDown")) this.move(this.#last.height);
    else if (matchesKey(key, "home")) this.#top = 0;
    else if (matchesKey(key, "end")) this.#top = Number.POSITIVE_INFINITY;
  }

  move(lines: number): void {
    const { bottom } = this.#last;
    const top = Math.max(0, this.top + lines);
    this.#top = top >= bottom ? Number.POSITIVE_INFINITY : top;
  }
}
