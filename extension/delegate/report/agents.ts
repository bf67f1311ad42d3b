// The agents as people are shown them, by `/delegate agents` and the doctor.

import type { AgentCatalog, AgentReport } from "../../../lib/internal.js";
import { count, oneLine } from "../../text.ts";

/** How many agents the doctor goes into, so that a large collection does not bury the rest of its report. */
const DOCTOR_AGENTS = 30;

/** Every agent, with its source and whatever is wrong with it. */
export function agentList(reports: AgentReport[], catalog: AgentCatalog): string[] {
  const lines = reports.flatMap((report) => {
    const summary = report.enabled ? oneLine(report.description, 100) : "switched off";
    return [`${heading(report)}${summary && `: ${summary}`}`, ...remarks(report)];
  });
  return [...lines, ...otherWarnings(catalog)];
}

/** How many agents can run, then those that cannot, then those that get less than their files ask for. */
export function agentDiagnosis(reports: AgentReport[], catalog: AgentCatalog): string[] {
  const broken = reports.filter(({ problem }) => problem);
  const troubled = [...broken, ...reports.filter(({ problem, notices }) => !problem && notices.length > 0)];
  const ready = reports.filter(({ enabled, problem }) => enabled && !problem).length;
  const hidden = troubled.length - DOCTOR_AGENTS;
  return [
    `Agents: ${ready} can run${broken.length > 0 ? `, ${broken.length} cannot` : ""}`,
    ...otherWarnings(catalog),
    ...troubled.slice(0, DOCTOR_AGENTS).flatMap((report) => [heading(report), ...remarks(report)]),
    ...(hidden > 0 ? [`/delegate agents has remarks on ${count(hidden, "more agent")}.`] : []),
  ];
}

/** The warnings that no agent's report repeats. */
function otherWarnings({ warnings, unavailable = [] }: AgentCatalog): string[] {
  return warnings.filter((warning) => !unavailable.some(({ path }) => warning.startsWith(`${path}:`)));
}

function heading({ name, source, path }: AgentReport): string {
  return `${name} (${path ? `${source}, ${path}` : source})`;
}

function remarks({ problem, notices }: AgentReport): string[] {
  return [...(problem ? [`Cannot run: ${problem}`] : []), ...notices].map((remark) => `  ${oneLine(remark, 500)}`);
}
