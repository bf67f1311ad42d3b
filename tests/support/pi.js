// @ts-nocheck: tests have no annotations, but the benchmark imports this file.
// Drives a real Pi through its RPC mode.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { createHome, PI } from "./home.js";
import { Model, PATIENCE_MS, textOf, tool } from "./model.js";
import { repository } from "./repo.js";

/** Polls until `look` gives something truthy, and gives that. */
export async function until(look, describe = () => "") {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; ) {
    const started = performance.now();
    const found = await look();
    if (found) return found;
    // A look that starts a program or asks Pi would otherwise take the processor from the work that it waits for.
    await sleep(Math.min(5 + 3 * (performance.now() - started), 100));
  }
  throw new Error(`Timed out waiting for ${look}\n${describe()}`);
}

const isQuestion = ({ type, method }) => type === "extension_ui_request" && ["confirm", "select"].includes(method);

export class Pi {
  events = [];
  stderr = "";
  /** Answers to Pi's dialogs, taken in turn: a boolean to confirm, the text to select, or a promise of one. */
  answers = [];
  #requests = 0;

  constructor(model, home, { cwd, node = process.execPath, cli = PI, args = [], wrapper = [] }) {
    Object.assign(this, home);
    this.model = model;
    this.cwd = cwd;
    const command = [
      ...wrapper,
      node,
      cli,
      "--mode",
      "rpc",
      "--extension",
      join(import.meta.dirname, "controls.js"),
      ...args,
    ];
    this.process = spawn(command[0], command.slice(1), { cwd, env: home.env });
    this.exited = once(this.process, "close");
    this.process.stdin.on("error", () => {});
    this.process.stderr.on("data", (text) => (this.stderr += text));
    let partial = "";
    this.process.stdout.setEncoding("utf8").on("data", (text) => {
      const records = text.split("\n");
      records[0] = partial + records[0];
      partial = records.pop();
      for (const record of records) this.#receive(JSON.parse(record));
    });
  }

  async #receive(event) {
    this.events.push({ ...event, at: performance.now() });
    if (!isQuestion(event)) return;
    const answer = await this.answers.shift();
    this.#write({ type: "extension_ui_response", id: event.id, confirmed: answer === true, value: answer });
  }

  #write(record) {
    this.process.stdin.write(`${JSON.stringify(record)}\n`);
  }

  /** The first event at or after index `from` that matches. */
  event(matches, from = 0) {
    const look = () => {
      const found = this.events.slice(from).find(matches);
      const ending = this.process.exitCode ?? this.process.signalCode;
      if (!found && ending !== null) throw new Error(`Pi ended with ${ending}: ${this.stderr}`);
      return found;
    };
    return until(look, () => `${matches}\n${this.stderr}\n${JSON.stringify(this.events.slice(-3)).slice(0, 3000)}`);
  }

  async send(type, fields) {
    const [id, from] = [`request${++this.#requests}`, this.events.length];
    this.#write({ id, type, ...fields });
    const response = await this.event((event) => event.type === "response" && event.id === id, from);
    if (!response.success) throw new Error(response.error);
    return response.data;
  }

  idle() {
    return until(async () => !(await this.send("get_state")).isStreaming);
  }

  /** Has the parent model call a tool, and gives the result with its `text`, `isError` and `startedAt`. */
  async call(name, args) {
    await this.idle();
    const from = this.events.length;
    this.model.parentSteps.push(tool(name, args));
    await this.send("prompt", { message: "parent: go", streamingBehavior: "followUp" });
    const start = await this.event((event) => event.type === "tool_execution_start", from);
    const { result, isError } = await this.event((event) => event.type === "tool_execution_end", from);
    await this.idle();
    return { ...result, isError, text: textOf(result), startedAt: start.at };
  }

  delegate(args) {
    return this.call("delegate", args);
  }

  /** Runs one task to its end, and gives its result with the call's `text`. */
  async task(task, call) {
    const { details, text, isError } = await this.delegate({ tasks: [task], ...call });
    if (isError) throw new Error(text);
    return { ...details.results[0], text };
  }

  /** Starts tasks in the background, and gives functions to act on the ticket. */
  async ticket(call) {
    const { details, text } = await this.delegate({ ...(Array.isArray(call) ? { tasks: call } : call), async: true });
    if (!details?.ticketId) throw new Error(text);
    const id = details.ticketId;
    const act = (ticketAction, fields) => this.delegate({ ticketAction, ticket: id, ...fields });
    const reaches = (state) => until(async () => (await this.command("/delegate")).includes(`${id}: ${state}`));
    const delivered = async () => {
      const message = await until(() =>
        this.messages("async_delegate_result").find(({ details }) => details.ticketId === id),
      );
      await this.idle();
      return message;
    };
    return { id, act, reaches, delivered, details };
  }

  /** The text with which the tool refuses a call. */
  async refusal(args) {
    const requests = this.model.requests.length;
    const { text, isError } = await this.delegate(Array.isArray(args) ? { tasks: args } : args);
    if (!isError || this.model.requests.length > requests)
      throw new Error(`It was not refused before any request: ${text}`);
    return text;
  }

  configure(config) {
    writeFileSync(join(this.agentDir, "delegate.json"), typeof config === "string" ? config : JSON.stringify(config));
  }

  /** Types a slash command, and gives what it showed. */
  async command(text) {
    const from = this.events.length;
    await this.send("prompt", { message: text });
    return this.notices(from).join("\n");
  }

  notices(from = 0) {
    return this.events.slice(from).flatMap((event) => (event.method === "notify" ? [event.message] : []));
  }

  /** The titles of the dialogs so far. */
  questions() {
    return this.events.filter(isQuestion).map(({ title }) => title);
  }

  /** Runs a child that takes `steps`, and gives its result with its `tools`, its `system` prompt and its calls' `outputs`. */
  async play(task, ...steps) {
    const name = `play${++this.#requests}`;
    const result = await this.task({ prompt: this.model.script(name, ...steps), ...task });
    const { tools, system, body } = this.model.requestsOf(name).at(-1) ?? {};
    const outputs = body?.messages.filter(({ role }) => role === "tool").map(textOf);
    return { ...result, tools: tools?.toSorted().join(), system, outputs };
  }

  /** The custom messages of a type that reached the conversation. */
  messages(customType) {
    return this.events.flatMap(({ type, message }) =>
      type === "message_end" && message.customType === customType ? [message] : [],
    );
  }

  /** Pi's memory after a full collection, its listeners, and in a benchmark the longest freeze since last asked. */
  async vitals() {
    return JSON.parse(await this.command("/test-vitals"));
  }

  async stop(signal) {
    if (signal) this.process.kill(signal);
    else this.process.stdin.end();
    await this.exited;
  }
}

/** Starts a model and a Pi that stop with the test `t`. `pi.again()` starts another Pi in the same home. */
export async function startPi(t, options = {}) {
  const model = await Model.start();
  t.after(() => model.close());
  const home = createHome(model, options);
  const cwd = options.cwd ?? repository();
  await options.prepare?.({ ...home, cwd });
  const start = async (changes) => {
    const pi = Object.assign(new Pi(model, home, { ...options, cwd, ...changes }), { again: start });
    t.after(() => pi.stop("SIGKILL"));
    await pi.send("get_state");
    return pi;
  };
  return start();
}

/** Runs `pi -p` to its end in the home of a started Pi, and gives its `stdout` and `stderr`. */
export function printMode({ cwd, env }, ...args) {
  const running = promisify(execFile)(process.execPath, [PI, "-p", ...args], { cwd, env, timeout: PATIENCE_MS });
  running.child.stdin.end();
  return running;
}
