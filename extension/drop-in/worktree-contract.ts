// Keeping the end of pi-subagents' worktree children off Pi's thread. Their functions still run and make every
// decision: we only answer their git commands, from a rehearsal.

import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { GitReply } from "../../lib/internal.js";
import { type Addon, type Contract, inProbeFolder, type Module, refuseAll } from "./contract.ts";
import { follow, forget, rehearsalsOf, rehearseEnds, type Setup } from "./live-worktrees.ts";
import { Replay } from "./replay.ts";
import { type GitCall, respondWith, variables } from "./sync-git.ts";
import { Tally } from "./tally.ts";

const CREATE = "createWorktrees";
const TRANSACTION = "withWorktreeTransaction";
const DIFF = "diffWorktrees";
const CLEAN_UP = "cleanupWorktrees";
const FUNCTIONS = [CREATE, TRANSACTION, DIFF, CLEAN_UP];

export const WORKTREES: Contract = {
  functions: FUNCTIONS,
  source: "src/runs/shared/worktree",
  known: {
    // 0.88.1: the source, and its chunk of the bundle.
    "2902efd49c5b989763e1f2856279c0eaea6b2c20bb3e6853bd0595022d1bd3bf": { refused: {} },
    ca7e1b8af9cb5866d9508e7698160e7dbe2958665e844bd55e7c7d459fcb2441: { refused: {} },
    // 0.67.0
    "6368d1e1f791dea77fb0b142418e44ceb4104be79442d9f0600e62c4ef353c4a": refuseAll(FUNCTIONS, "this release is too old"),
  },

  async probe(theirs, addon) {
    if (FUNCTIONS.some((name) => typeof theirs[name] !== "function"))
      return refuseAll(FUNCTIONS, "the worktree functions are no longer exported together");
    const tally = new Tally();
    return inProbeFolder(addon, async (repository, folder) => {
      const expected = await endOneWorktree(theirs, repository, folder);
      // The probe's worktree is ours to delete, so its note stays out of the user's agent folder.
      const ours = replacements(theirs, { ...addon, defaultAgentDir: () => folder }, tally);
      if (!isDeepStrictEqual(await endOneWorktree(ours, repository, folder), expected))
        return refuseAll(FUNCTIONS, "their patch or verdict differs from ours on a probe");
      return tally.count(DIFF, "native").here > 0
        ? { refused: {} }
        : refuseAll(FUNCTIONS, "they run git commands that we do not know");
    });
  },

  replacements: (theirs, addon, _verdict, tally) => replacements(theirs, addon, tally),
};

function replacements(theirs: Module, addon: Addon, tally: Tally): Module {
  addon.emptyWorktreeTrash(addon.defaultAgentDir());

  /** Does our part of a function. If that fails, theirs does without it. */
  const assist = (name: string, work: () => Promise<void>) =>
    work().then(
      () => tally.add(name, "native"),
      () => tally.add(name, "fallback"),
    );

  /** Calls their function, and answers its git commands. */
  const answering = (name: string, replay: Replay, args: unknown[]) => {
    const stop = respondWith(replay);
    try {
      return theirs[name](...args);
    } finally {
      stop();
      replay.count(name, tally);
    }
  };

  return {
    async [CREATE](...args: unknown[]) {
      const setup = await theirs[CREATE](...args);
      await assist(CREATE, () => follow(setup, addon));
      return setup;
    },

    [TRANSACTION]: (action: () => unknown) =>
      theirs[TRANSACTION](async () => {
        // Nobody sees a runner freeze, and there pi-subagents often keeps a worktree without checking its patch.
        await assist(TRANSACTION, () => rehearseEnds(addon, !tally.isInRunner));
        return action();
      }),

    [DIFF]: (setup: Setup, ...rest: unknown[]) => answering(DIFF, new Replay(rehearsalsOf(setup)), [setup, ...rest]),

    [CLEAN_UP](setup: Setup, ...rest: unknown[]) {
      const cleanUp = new CleanUp(setup, addon);
      forget(setup);
      return answering(CLEAN_UP, cleanUp, [setup, ...rest]);
    },
  };
}

/** A replay that also removes a worktree quickly, once pi-subagents has decided to remove it. */
class CleanUp extends Replay {
  readonly #addon: Addon;

  constructor(setup: Setup, addon: Addon) {
    super(rehearsalsOf(setup));
    this.#addon = addon;
  }

  override answer(call: GitCall): GitReply | undefined {
    const path = call.args.at(-1);
    if (!path || !isDeepStrictEqual(call.args, ["worktree", "remove", "--force", path])) return super.answer(call);
    if (!this.#addon.removeWorktree(this.#addon.defaultAgentDir(), call.folder, path, variables())) return undefined;
    this.onProcess();
    this.answered++;
    return { status: 0, stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  }
}

/** Takes a worktree through its life, as pi-subagents does for a child, and gives all that can be seen of that. */
async function endOneWorktree(functions: Module, repository: string, folder: string) {
  const setup = await functions[CREATE](repository, "probe", 1, { baseDir: join(folder, "worktrees") });
  const { path } = setup.worktrees[0];
  appendFileSync(join(path, "edited"), " during");
  writeFileSync(join(path, "new"), "new");
  return functions[TRANSACTION](() => {
    const diffs = functions[DIFF](setup, ["probe"], folder);
    const [{ patchPath }] = diffs;
    const handoffManifestPath = join(folder, "handoff.json");
    const groups = [{ children: [{ patch: { path: patchPath } }] }];
    writeFileSync(handoffManifestPath, JSON.stringify({ version: 1, groups }));
    const report = functions[CLEAN_UP](setup, { kind: "preserve", capturedDiffs: diffs, handoffManifestPath });
    return { diffs, patch: readFileSync(patchPath, "utf8"), report, isKept: existsSync(path) };
  });
}
