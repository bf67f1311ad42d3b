import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";

const PARTS = ["input", "output", "cacheRead", "cacheWrite"] as const;

export function sumUsage(usages: Iterable<Usage | undefined>): Usage {
  const zero = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const sum: Usage = { ...zero, totalTokens: 0, cost: { ...zero, total: 0 } };
  for (const usage of usages) {
    if (!usage) continue;
    for (const part of PARTS) {
      sum[part] += usage[part];
      sum.totalTokens += usage[part];
      sum.cost[part] += usage.cost[part];
    }
    sum.cost.total += usage.cost.total;
  }
  return sum;
}

/** What some session entries cost, as Pi's totals count it: responses, retries, compaction and tools. */
export function usageOf(entries: SessionEntry[]): Usage {
  const holders = entries.map((entry) => (entry.type === "message" ? entry.message : entry));
  return sumUsage(holders.map((holder) => ("usage" in holder ? holder.usage : undefined)));
}
