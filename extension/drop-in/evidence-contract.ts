// Standing in for pi-subagents' mutation evidence.

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { TrackedMutationSnapshot as Snapshot } from "../../lib/internal.js";
import { type Contract, inProbeFolder, type Module, refuseAll } from "./contract.ts";

const SNAPSHOT = "snapshotTrackedMutations";
const COLLECT = "collectTrackedMutationEvidence";

export const EVIDENCE: Contract = {
  functions: [SNAPSHOT, COLLECT],
  source: "src/runs/shared/mutation-evidence",
  known: {
    // 0.88.1: the source, and its chunk of the bundle.
    "93cfdb90953de797d9e536c2bac2f0136fce53a800c30c55bec02773c17cdc40": { refused: {}, asyncCollect: true },
    "2f9f6f97fbd08a8f9d2993a167ff90aab5922608268c302085f4e57fb6b59daa": { refused: {}, asyncCollect: true },
    // 0.67.0
    "212f37bfd48886bfdb5606ef283d22fba38783bfa48c05e31fe80daeb7b29ed2": { refused: {}, asyncCollect: false },
  },

  async probe(theirs, addon) {
    // A snapshot is useful only to the collect that knows it, so the two are refused together.
    const refuse = (why: string) => refuseAll([SNAPSHOT, COLLECT], why);
    if (typeof theirs[SNAPSHOT] !== "function" || typeof theirs[COLLECT] !== "function") {
      return refuse("snapshot and collect are no longer exported together");
    }
    if (theirs[SNAPSHOT].length > 1 || theirs[COLLECT].length > 2)
      return refuse("they take arguments that we do not know");

    return inProbeFolder(addon, async (folder) => {
      appendFileSync(join(folder, "dirty"), " before");
      const [theirSnapshot, ourSnapshot] = [theirs[SNAPSHOT](folder), addon.snapshotTrackedMutations(folder)];
      if (theirSnapshot instanceof Promise) {
        await theirSnapshot;
        return refuse("the snapshot has become asynchronous");
      }
      if (theirSnapshot?.unavailable || ourSnapshot.unavailable)
        throw new Error(theirSnapshot?.unavailable ?? ourSnapshot.unavailable);
      appendFileSync(join(folder, "edited"), " during");
      const pending = theirs[COLLECT](theirSnapshot, folder);
      const theirEvidence = await pending;
      const ourEvidence = await addon.collectTrackedMutationEvidence(ourSnapshot, folder);

      const member = differingMember(theirSnapshot, ourSnapshot) ?? differingMember(theirEvidence, ourEvidence);
      return member
        ? refuse(`their '${member}' differs from ours on a probe`)
        : { refused: {}, asyncCollect: pending instanceof Promise };
    });
  },

  replacements(theirs, addon, verdict, tally) {
    const collect = verdict.asyncCollect
      ? addon.collectTrackedMutationEvidence
      : addon.collectTrackedMutationEvidenceSync;
    const theirCollect = (snapshot: Snapshot, cwd?: string): unknown => {
      tally.add(COLLECT, "fallback");
      return theirs[COLLECT](snapshot, cwd);
    };
    return {
      [SNAPSHOT](cwd: string) {
        try {
          const snapshot = addon.snapshotTrackedMutations(cwd);
          if (!snapshot.unavailable) {
            tally.add(SNAPSHOT, "native");
            return snapshot;
          }
        } catch {
          // Theirs gets its turn below, as it does where we have no answer.
        }
        tally.add(SNAPSHOT, "fallback");
        return theirs[SNAPSHOT](cwd);
      },

      [COLLECT](snapshot: Snapshot, cwd?: string): unknown {
        if (!snapshot?.base) return theirCollect(snapshot, cwd);
        // Their code cannot read our fingerprints, so it is asked only to say that the answer is unknown.
        const unknown = (error: unknown) => theirCollect({ ...snapshot, unavailable: String(error) }, cwd);
        try {
          const evidence = collect(snapshot, cwd);
          tally.add(COLLECT, "native");
          return evidence instanceof Promise ? evidence.catch(unknown) : evidence;
        } catch (error) {
          return unknown(error);
        }
      },
    };
  },
};

/** A member that callers could read from their result and not get from ours. */
function differingMember(theirs: Module, ours: Module) {
  const comparable = (result: Module, key: string) => {
    if (key === "fingerprints") return Object.keys(result?.[key] ?? {});
    return key === "truncated" ? Boolean(result?.[key]) : result?.[key];
  };
  const keys = new Set([
    ...Object.keys(theirs ?? {}),
    ...Object.keys(ours).filter((key) => key !== "version" && key !== "base"),
  ]);
  return [...keys].find((key) => !isDeepStrictEqual(comparable(theirs, key), comparable(ours, key)));
}
