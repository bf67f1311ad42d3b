// Keeping the git commands of pi-subagents' acceptance off Pi's thread. Their function still runs and gives the
// verdict: we only answer its `git status` and `git diff`, from a rehearsal.

import { appendFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { AcceptanceQuestions } from "../../lib/internal.js";
import { type Addon, type Contract, inProbeFolder, type Module, refuseAll } from "./contract.ts";
import { noteEnd } from "./live-worktrees.ts";
import { Replay } from "./replay.ts";
import { respondWith, variables } from "./sync-git.ts";
import { Tally } from "./tally.ts";

const EVALUATE = "evaluateAcceptance";

/** What we read of the argument of `evaluateAcceptance`. */
interface Input {
  cwd: string;
  acceptance: {
    level: string;
    evidence: string[];
    preserveStagedIndex?: boolean;
    verify: { cwd?: string; output?: string }[];
  };
}

export const ACCEPTANCE: Contract = {
  functions: [EVALUATE],
  source: "src/runs/shared/acceptance",
  known: {
    // 0.88.1: the source, and its chunk of the bundle.
    "9c20fd6ea3d7ec25c7463f602a00e7ecd55ae350566ea1692f04dcd02e17f59c": { refused: {} },
    a625114b4acf9419ad54277b1dacbfafb7647b647a212b39fc600d383d7f8ae9: { refused: {} },
    // 0.67.0
    a7b5a775dc3940ac8bba9e4c3c58845bbe98dfa60baabf604ce1d2aa82ee6026: refuseAll([EVALUATE], "this release is too old"),
  },

  probe: (theirs, addon) =>
    inProbeFolder(addon, async (cwd) => {
      appendFileSync(join(cwd, "edited"), " during");
      const acceptance = { level: "checked", criteria: [], evidence: ["no-staged-files"], verify: [] };
      const input = { cwd, acceptance, output: "", report: { noStagedFiles: true } };
      const expected = theirs[EVALUATE](input);
      if (!(expected instanceof Promise)) return refuseAll([EVALUATE], "it has become synchronous");
      const tally = new Tally();
      if (!isDeepStrictEqual(await expected, await evaluate(input, theirs, addon, tally)))
        return refuseAll([EVALUATE], "their verdict differs from ours on a probe");
      return tally.count(EVALUATE, "native").here > 0
        ? { refused: {} }
        : refuseAll([EVALUATE], "it runs git commands that we do not know");
    }),

  replacements: (theirs, addon, _verdict, tally) => ({
    [EVALUATE]: (input: Input, ...rest: unknown[]) => evaluate(input, theirs, addon, tally, rest),
  }),
};

async function evaluate(input: Input, theirs: Module, addon: Addon, tally: Tally, rest: unknown[] = []) {
  const rehearsals = await rehearse(input, addon).catch(() => []);
  if (!rehearsals) return theirs[EVALUATE](input, ...rest);
  const replay = new Replay(rehearsals);
  // Git has only just replied, and they ask their first questions before they wait for anything.
  for (const rehearsal of rehearsals) replay.trust(rehearsal);
  const stop = respondWith(replay);
  try {
    return await theirs[EVALUATE](input, ...rest);
  } finally {
    stop();
    replay.count(EVALUATE, tally);
  }
}

/** Gives nothing if the acceptance has no question for git. */
async function rehearse(input: Input, addon: Addon) {
  noteEnd(input.cwd);
  const questions = questionsOf(input);
  if (questions.length === 0) return undefined;
  const rehearsals = [];
  for (const asked of questions) rehearsals.push(await addon.rehearseAcceptance(asked, variables()));
  return rehearsals.flatMap((rehearsal) => rehearsal ?? []);
}

/** What the acceptance is likely to ask git, by folder. A wrong guess costs only time. */
function questionsOf({ cwd, acceptance }: Input): AcceptanceQuestions[] {
  const { level, evidence, preserveStagedIndex, verify } = acceptance;
  if (level === "none" || level === "attested") return [];
  const stagedFiles = evidence.includes("no-staged-files") && !preserveStagedIndex;
  const remembered = level === "checked" ? undefined : verify.find(({ output }) => output !== "json");
  const folder = remembered && resolve(cwd, remembered.cwd ?? "");
  const asksLater = verify.length > 1;
  const here = { cwd, stagedFiles, content: folder === resolve(cwd), asksLater };
  const elsewhere = folder && !here.content ? [{ cwd: folder, stagedFiles: false, content: true, asksLater }] : [];
  return [here, ...elsewhere].filter((asked) => asked.stagedFiles || asked.content);
}
