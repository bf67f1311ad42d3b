// @ts-nocheck: tests have no annotations, but the benchmark imports this file.
// A scripted model on loopback that speaks OpenAI's chat completions and records each request.

import { once } from "node:events";
import { createServer } from "node:http";

/** How long a test waits for something before it fails. */
export const PATIENCE_MS = Number(process.env.TEST_PATIENCE_MS ?? 90_000);

export const USAGE = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 };

/** A step that calls one tool. An array of these calls several at once. */
export const tool = (name, args) => ({ tool: name, args });
export const bash = (command) => tool("bash", { command });
export const writeFile = (path, content) => tool("write", { path, content });
/** A step that never answers. */
export const hang = () => new Promise(() => {});

/**
 * A step that answers with `step` once `open()` is called. `reached` resolves when its request arrives.
 * @returns {{ open(): void, reached: Promise<void> }}
 */
export function gate(step) {
  const [reached, opened] = [Promise.withResolvers(), Promise.withResolvers()];
  const held = () => {
    reached.resolve();
    return opened.promise.then(() => step);
  };
  const inTime = () =>
    new Promise((resolve, reject) => {
      const timer = setTimeout(reject, PATIENCE_MS, new Error("The request never came."));
      reached.promise.then(resolve).finally(() => clearTimeout(timer));
    });
  return Object.defineProperty(Object.assign(held, { open: opened.resolve }), "reached", { get: inTime });
}

export const textOf = ({ content }) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");

export class Model {
  /** Children's requests, each with `script`, `body`, `tools`, `system` and `at`. */
  requests = [];
  parentRequests = [];
  /** Steps for the parent, taken in turn. With none left it says "ok". */
  parentSteps = [];
  #scripts = new Map();
  #sentences = new Set();
  #server = createServer((request, response) => this.#serve(request, response));
  #calls = 0;

  static async start() {
    const model = new Model();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    return model;
  }

  get url() {
    return `http://127.0.0.1:${this.#server.address().port}/v1`;
  }

  /**
   * Gives a prompt that makes a child play `steps`, one per turn. A step is text, a tool call, an array
   * of calls, `{ status }`, `{ cut }`, `{ text, model, hold }`, or a function of the request that gives one.
   */
  script(name, ...steps) {
    this.#scripts.set(name, steps);
    return `Play [[${name}]]`;
  }

  /** Like `script`, for a prompt that people will read: any agent that is sent `sentence` plays `steps`. */
  answer(sentence, ...steps) {
    this.#sentences.add(sentence);
    this.script(sentence, ...steps);
    return sentence;
  }

  requestsOf(name) {
    return this.requests.filter((request) => request.script === name);
  }

  close() {
    this.#server.closeAllConnections();
    this.#server.close();
  }

  async #serve(incoming, response) {
    const at = performance.now();
    const chunks = await Array.fromAsync(incoming).catch(() => undefined);
    if (!chunks) return;
    const body = JSON.parse(Buffer.concat(chunks));
    const request = {
      at,
      body,
      tools: (body.tools ?? []).map((entry) => entry.function.name),
      system: textOf(body.messages[0]),
    };
    let step = this.#stepFor(request) ?? "ok";
    while (typeof step === "function") step = await step(request);
    if (step.status) {
      response.writeHead(step.status, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { message: step.message ?? "scripted failure" } }));
      return;
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    const send = (delta, rest = {}, finish = null) =>
      response.write(
        `data: ${JSON.stringify({ id: "r", model: step.model ?? body.model, choices: [{ index: 0, delta, finish_reason: finish }], ...rest })}\n\n`,
      );
    const calls = [step].flat().filter((part) => part.tool);
    const toolCalls = calls.map((call, index) => ({
      index,
      id: `call${++this.#calls}`,
      type: "function",
      function: { name: call.tool, arguments: JSON.stringify(call.args) },
    }));
    send(
      calls.length > 0
        ? { role: "assistant", tool_calls: toolCalls }
        : { role: "assistant", content: step.text ?? step.cut ?? step },
    );
    if (step.cut) return void setTimeout(() => response.destroy(), 10);
    await step.hold;
    send({}, { usage: step.usage ?? USAGE }, calls.length > 0 ? "tool_calls" : "stop");
    response.end("data: [DONE]\n\n");
  }

  #stepFor(request) {
    const { messages } = request.body;
    if (textOf(messages.find((message) => message.role === "user") ?? {}).startsWith("parent:")) {
      this.parentRequests.push(request);
      return this.parentSteps.shift();
    }
    const nameIn = (text) =>
      [...text.matchAll(/\[\[(.+?)\]\]/g)].at(-1)?.[1] ?? [...this.#sentences].find((each) => text.includes(each));
    const marker = (message) => (message.role === "user" ? nameIn(textOf(message)) : undefined);
    const start = messages.findLastIndex(marker);
    request.script = marker(messages[start] ?? {});
    this.requests.push(request);
    return this.#scripts.get(request.script)?.[
      messages.slice(start).filter((message) => message.role === "assistant").length
    ];
  }
}
