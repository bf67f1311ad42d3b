// The shell of a task: Pi's own, which in a workspace runs behind the boundary and without git's location variables.

import { constants } from "node:os";
import type { BashOperations, Extension, ToolDefinition } from "@earendil-works/pi-coding-agent";
import * as sdk from "@earendil-works/pi-coding-agent";
import { type Confinement, toolTraits } from "../../../lib/internal.js";
import { tail } from "../../text.ts";
import type { Execution } from "../execution.ts";
import { startConfined } from "../program.ts";
import { after, onAbort } from "../waiting.ts";
import { boundaryOf, environmentIn, explainBlockedWrite, type Workspace, withoutGitLocation } from "../workspace.ts";

/** As in Pi, a command has ended when its shell has exited and its output has been silent for this long. */
const LINGER_MS = 100;
/** How much of the end of a command's output is searched for a blocked write. */
const SEARCHED_CHARS = 16_000;

/** Where a command runs, and whose shell settings it has. */
type Place = Pick<Execution, "parent" | "cwd" | "workspace">;

/** Runs a command as the task's `bash` tool would if no extension replaced it, and gives its exit code. */
export async function runInPisShell(
  place: Place,
  command: string,
  { onData, signal, timeout }: Parameters<BashOperations["exec"]>[2],
): Promise<number | undefined> {
  const { operations, ...options } = shellOptions(place);
  let exitCode: number | undefined;
  // Only Pi's tool knows the environment that its commands get.
  const exec: BashOperations["exec"] = async (script, cwd, { env }) => {
    exitCode = (await operations.exec(script, cwd, { env, onData, signal, timeout })).exitCode ?? undefined;
    return { exitCode: 0 };
  };
  const shell = sdk.createBashTool(place.cwd, { ...options, operations: { exec }, exposeSessionEnvironment: false });
  await shell.execute("", { command });
  return exitCode;
}

/** The shell tools that a child gets in place of Pi's. */
interface Shells {
  tools: ToolDefinition[];
  /** Whether every command of the child runs behind a boundary. */
  areConfined(): boolean;
}

/** The shells of a child in a workspace. One that is `lent`, or that its own `extensions` provide, cannot be confined. */
export function workspaceShells(execution: Execution, extensions: Extension[], lent: ToolDefinition[]): Shells {
  const { cwd, workspace, task } = execution;
  if (!workspace) return { tools: [], areConfined: () => false };
  const names = task.launch.tools.filter((name) => toolTraits(name).kind === "shell");
  const isLent = (name: string) => lent.some((tool) => tool.name === name);
  // An extension may register its tool at any time.
  const own = (name: string) => extensions.find(({ tools }) => tools.has(name))?.tools.get(name)?.definition;
  const options = shellOptions(execution);
  const shell = (name: string): ToolDefinition => {
    const pis = (
      name === "bash"
        ? sdk.createBashToolDefinition(cwd, options)
        : sdk.createPowerShellToolDefinition(cwd, { spawnHook: options.spawnHook })
    ) as ToolDefinition;
    return {
      ...(own(name) ?? pis),
      execute: (id, input, ...rest) =>
        own(name)?.execute(id, name === "bash" ? withoutGitLocation(input) : input, ...rest) ??
        pis.execute(id, input, ...rest),
    };
  };
  return {
    tools: names.filter((name) => !isLent(name)).map(shell),
    areConfined: () => !!boundaryOf(workspace) && names.every((name) => name === "bash" && !isLent(name) && !own(name)),
  };
}

function shellOptions({ parent, workspace }: Place): sdk.BashToolOptions & { operations: BashOperations } {
  const settings = sdk.SettingsManager.inMemory(parent.settings);
  const shellPath = settings.getShellPath();
  const boundary = workspace && boundaryOf(workspace);
  return {
    commandPrefix: settings.getShellCommandPrefix(),
    spawnHook: workspace && ((context) => ({ ...context, env: environmentIn(context.cwd, context.env) })),
    operations: boundary
      ? confinedOperations(workspace, boundary, shellPath)
      : sdk.createLocalBashOperations({ shellPath }),
  };
}

/** Does what Pi's local operations do, behind a boundary. Pi's tool goes by the messages of the errors. */
export function confinedOperations(workspace: Workspace, boundary: Confinement, shellPath?: string): BashOperations {
  return {
    async exec(command, cwd, { onData, signal, timeout, env = process.env }) {
      if (timeout !== undefined && !(timeout > 0)) throw new Error("The timeout must be above zero seconds.");
      if (signal?.aborted) throw new Error("aborted");
      const { shell, args } = sdk.getShellConfig(shellPath);
      let output = "";
      const onOutput = (data: Buffer) => {
        output = tail(output + data.subarray(-SEARCHED_CHARS), SEARCHED_CHARS);
        onData(data);
      };
      const tell = (note: string) => onData(Buffer.from(`\n[${note}]\n`));
      const options = { command: shell, args: [...args, command], cwd, env, onOutput };
      const program = await startConfined(boundary, options, LINGER_MS);

      let isLate = false;
      const stopLate = () => {
        isLate = true;
        program.kill("SIGKILL");
      };
      const timer = timeout === undefined ? undefined : after(timeout * 1000, stopLate);
      const callOff = onAbort(signal, () => program.kill("SIGKILL"));
      try {
        const exit = await program.exited;
        const exitCode = exit.code ?? 128 + (exit.signal ? constants.signals[exit.signal] : 0);
        const exitedInTime = !isLate;
        await program.closed;
        if (signal?.aborted) throw new Error("aborted");
        if (isLate && exitedInTime)
          tell(`The shell exited with code ${exitCode}, but processes that it started went on writing output.`);
        if (isLate) throw new Error(`timeout:${timeout}`);
        const advice = explainBlockedWrite(workspace, { command, output, exitCode });
        if (advice) tell(advice);
        return { exitCode };
      } finally {
        clearTimeout(timer);
        callOff();
      }
    },
  };
}
