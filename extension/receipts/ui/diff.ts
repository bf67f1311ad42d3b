// A receipt's patch, for people.

import { open } from "node:fs/promises";
import type { ExtensionContext, Theme, ThemeColor } from "@earendil-works/pi-coding-agent";
import { matchesKey } from "@earendil-works/pi-tui";
import type { Receipt } from "../../../index.js";
import { Scroller, showOverlay } from "../../overlay.ts";
import { plain, say } from "../../terminal.js";

const MAX_SHOWN_BYTES = 512 * 1024;

/** The patch's lines, safe to show, without binary data, and with a note on each file that it lacks. */
export async function readDiff(receipt: Receipt): Promise<string[]> {
  const file = await open(receipt.patchPath);
  const { buffer, bytesRead } = await file
    .read(Buffer.alloc(MAX_SHOWN_BYTES + 1), { position: 0 })
    .finally(() => file.close());
  const patch = buffer
    .toString("utf8", 0, bytesRead)
    .replace(/^index .*\n/gm, "")
    .replace(/^GIT binary patch\n(?:(?!diff --git ).*\n?)*/gm, "(binary)\n");
  const notes = receipt.files.flatMap(({ path, change, attribution, reason }) => {
    const note =
      attribution === "external"
        ? "not by this task"
        : (reason ?? (attribution === "ambiguous" ? "perhaps by another task" : undefined));
    return note ? [`# ${path}: ${change}; ${note}`] : [];
  });
  const cut = bytesRead > MAX_SHOWN_BYTES ? [`# The rest is in ${receipt.patchPath}`] : [];
  return plain([...notes, patch.trimEnd() || "No files changed.", ...cut].join("\n")).split("\n");
}

export function colourDiff(line: string, theme: Theme): string {
  const colours: [RegExp, ThemeColor][] = [
    [/^(diff --git|--- |\+\+\+ )/, "toolTitle"],
    [/^@@/, "accent"],
    [/^\+/, "toolDiffAdded"],
    [/^-/, "toolDiffRemoved"],
    [/^#/, "warning"],
  ];
  return theme.fg(colours.find(([start]) => start.test(line))?.[1] ?? "toolDiffContext", line);
}

export async function showDiff(ctx: ExtensionContext, receipt: Receipt): Promise<void> {
  const lines = await readDiff(receipt);
  const title = plain(`Receipt ${receipt.id} · ${receipt.label}`);
  if (ctx.mode !== "tui") return say(ctx, [title, ...lines].join("\n"));
  const scroller = new Scroller("top");
  await showOverlay(ctx, {
    draw: (_width, height, theme) => [
      theme.bold(title),
      ...scroller.window(lines, height - 2).map((line) => colourDiff(line, theme)),
      theme.fg("dim", "↑↓ PgUp PgDn Home End scroll · Esc close"),
    ],
    press(key) {
      if (matchesKey(key, "up") || matchesKey(key, "down")) scroller.move(matchesKey(key, "up") ? -1 : 1);
      else scroller.press(key);
      return undefined;
    },
  });
}
