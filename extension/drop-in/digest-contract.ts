// Standing in for pi-subagents' launch digests.

import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import type { Addon, Contract, Module } from "./contract.ts";

const OTHER_FIELDS = "this release digests other fields";

export const DIGESTS: Contract = {
  functions: ["stableJsonDigest", "agentDefinitionDigest", "launchBindingDigest", "resolveLaunchBinding"],
  source: "src/shared/launch-contract",
  known: {
    // 0.88.1: the source, and its chunk of the bundle.
    "47a652f52e98575d91629ccce13dd139124c78530ca0a9686faef2f919ff95ec": { refused: {} },
    "30e7405becc2e9ed21eaee6cc8d10815c39826e4deac1f629db856f8787b332c": { refused: {} },
    // 0.67.0
    ad6f3a839bd51e812574f603b4505f6e91deb3b5cc2dd633c8d3c4a26f7ad647: {
      refused: {
        agentDefinitionDigest: OTHER_FIELDS,
        launchBindingDigest: OTHER_FIELDS,
        resolveLaunchBinding: OTHER_FIELDS,
      },
    },
  },

  obstacle() {
    const { locale } = new Intl.Collator().resolvedOptions();
    return /^en(-[A-Z]{2})?$/.test(locale) || sortsAsEnglish()
      ? undefined
      : `the locale ${locale} sorts keys differently`;
  },

  async probe(theirs, addon) {
    // The verdict outlives this process, so it must not depend on this process's locale.
    const obstacle = DIGESTS.obstacle?.();
    if (obstacle) throw new Error(obstacle);
    const ours = implementations(addon);
    const refused: Record<string, string> = {};
    for (const [name, inputs] of Object.entries(probeInputs())) {
      const agrees = (input: unknown) => isDeepStrictEqual(theirs[name](input), ours[name](input));
      try {
        if (name in theirs && (theirs[name].length > 1 || !inputs.every(agrees)))
          refused[name] = "its answer differs from ours on a probe";
      } catch (error) {
        refused[name] = `it throws on a probe: ${error}`;
      }
    }
    return { refused };
  },

  replacements(theirs, addon, _verdict, tally) {
    const guarded = Object.entries(implementations(addon)).map(([name, ours]) => [
      name,
      (input: unknown) => {
        try {
          const answer = ours(input);
          tally.add(name, "native");
          return answer;
        } catch {
          tally.add(name, "fallback");
          return theirs[name](input);
        }
      },
    ]);
    return Object.fromEntries(guarded);
  },
};

function implementations({ stableJsonDigest, agentDefinitionDigest, launchBindingDigest }: Addon): Module {
  /** Gathers a launch's fields from where pi-subagents keeps them. */
  function resolveLaunchBinding(source: Module) {
    const { agent, toolPlan } = source;
    const hasAgent = "agent" in source;
    const launch: Module = hasAgent ? { definitionDigest: agentDefinitionDigest(agent) } : { ...source };
    for (const field of hasAgent
      ? ["systemPromptMode", "inheritProjectContext", "inheritGlobalContext", "inheritSkills"]
      : []) {
      launch[field] = agent[field];
    }
    for (const field of ["task", "model", "fast", "systemPrompt", "skills", "outputMode", "structuredOutputSchema"]) {
      launch[field] = source[field];
    }
    for (const field of ["thinking", "outputPath", "extensionBindings"]) launch[field] = source[field] || undefined;
    launch.tools = toolPlan.effectiveToolAllowlist;
    launch.excludeTools = toolPlan.excludeTools.length > 0 ? toolPlan.excludeTools : undefined;
    launch.extensions = toolPlan.extensionArgs;
    launch.mcpDirectTools = toolPlan.effectiveMcpTools;
    return { definitionDigest: launch.definitionDigest, launchContractDigest: launchBindingDigest(launch) };
  }
  return { stableJsonDigest, agentDefinitionDigest, launchBindingDigest, resolveLaunchBinding };
}

function probeInputs(): Record<string, unknown[]> {
  // Each record answers for any field, so a field that only upstream reads shows in the digest.
  const fillers = [(key: string) => [key], () => "", () => [], () => false];
  const record = (filler: (key: string) => unknown, fixed: Module = {}): object =>
    new Proxy(fixed, { get: (_, key) => (key in fixed ? fixed[String(key)] : filler(String(key))) });
  const agents = fillers.map((filler) =>
    record(filler, { definitionDigest: undefined, filePath: fileURLToPath(import.meta.url) }),
  );
  return {
    stableJsonDigest: [
      'a\n"é\ud800',
      { b: [1.5, undefined, null], B: { _: -0, 10: new Date(0), 9: Number.NaN }, é: true, a: undefined },
    ],
    agentDefinitionDigest: [...agents, { name: "bare" }, { definitionDigest: "given" }],
    launchBindingDigest: [...fillers.map((filler) => record(filler)), {}],
    resolveLaunchBinding: fillers.flatMap((filler, index) => [
      record(filler, { agent: agents[index], toolPlan: record(filler) }),
      record(filler, { definitionDigest: "given", inheritSkills: true, toolPlan: record(filler) }),
    ]),
  };
}

/** Whether the process's locale sorts as English does: letters of many scripts, and the pairs that languages treat as one. */
function sortsAsEnglish() {
  const range = (from: number, to: number) =>
    Array.from({ length: to - from }, (_, at) => String.fromCodePoint(from + at));
  const letters = range(0x61, 0x7b);
  const keys = [
    ...range(0x20, 0xf00),
    ...letters.flatMap((first) => letters.map((second) => first + second)),
    ..."あア一丁阿가",
    "côte",
    "coté",
  ];
  return isDeepStrictEqual(keys.toSorted(new Intl.Collator().compare), keys.toSorted(new Intl.Collator("en").compare));
}
