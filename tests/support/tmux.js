// Drives a real Pi's TUI in a tmux server of its own.

import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { createHome, PI } from "./home.js";
import { Model, tool } from "./model.js";
import { until } from "./pi.js";
import { repository, scratch, write } from "./repo.js";

export async function startTui(t, { cwd = repository(), args = [], settings, ...options } = {}) {
  const model = await Model.start();
  const { env } = createHome(model, { ...options, settings: { quietStartup: true, ...settings } });
  const folder = write(scratch(), {
    "tmux.conf": "set -g status off\nset -g extended-keys on\nset -g remain-on-exit on\nset -s escape-time 0\n",
  });
  const tmux = (...args) =>
    execFileSync("tmux", ["-u", "-S", join(folder, "socket"), "-f", join(folder, "tmux.conf"), ...args], {
      env,
      encoding: "utf8",
    });
  tmux("new-session", "-d", "-x", "80", "-y", "24", "-c", cwd, process.execPath, PI, ...args);
  t.after(() => {
    // Left to the hang-up, Pi would still be writing to its folder while that is removed.
    const [dead, pid] = tmux("display-message", "-p", "#{pane_dead} #{pane_pid}").split(" ").map(Number);
    if (!dead) spawnSync("kill", ["-KILL", String(pid)]);
    tmux("kill-server");
    model.close();
  });

  const tui = {
    model,
    env,
    cwd,
    tmux,
    screen: (...flags) => tmux("capture-pane", "-p", ...flags),
    keys: (...keys) => tmux("send-keys", ...keys),
    /** Waits until the screen matches, and gives it. */
    shows: (pattern) =>
      until(
        () => [tui.screen()].find((screen) => pattern.test(screen)),
        () => `${pattern}\n${tui.screen()}`,
      ),
    hides: (pattern) =>
      until(
        () => !pattern.test(tui.screen()),
        () => `${pattern}\n${tui.screen()}`,
      ),
    /** Waits for a whole screen without an overlay. Pi reads a key that comes sooner after Escape as Alt and that key. */
    async overlayClosed() {
      await tui.shows(/^[^╭]*\(local\) main/);
    },
    async closeOverlay() {
      tui.keys("Escape");
      await tui.overlayClosed();
    },
    async enter(text) {
      tui.keys("-l", text);
      await until(() => tui.screen().includes(text), tui.screen);
      tui.keys("Enter");
    },
    delegate(args) {
      model.parentSteps.push(tool("delegate", args));
      return tui.enter("parent: go");
    },
    resize: (columns, rows) => tmux("resize-window", "-x", String(columns), "-y", String(rows)),
  };
  await tui.shows(/main\s*$/);
  // Pi draws its screen before it takes prompts and extensions' keys, and sets the terminal's title once it does.
  await until(() => tmux("display-message", "-p", "#{pane_title}").includes(" - "), tui.screen);
  return tui;
}
