import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { agentFile } from "../support/home.js";
import { startPi, until } from "../support/pi.js";
import { read, write } from "../support/repo.js";

/** A provider whose refresh of a login goes on for a second after Pi has begun to quit. */
const provider = (url) => `import { writeFileSync } from "node:fs";
  import { setTimeout } from "node:timers/promises";
  export default (pi) => {
    const quitting = Promise.withResolvers();
    pi.on("session_shutdown", () => quitting.resolve());
    pi.registerProvider("club", {
      baseUrl: "${url}",
      api: "openai-completions",
      models: [{ id: "one", name: "one", input: ["text"], cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, contextWindow: 9999, maxTokens: 99 }],
      oauth: {
        name: "Club",
        getApiKey: ({ access }) => access,
        async refreshToken() {
          writeFileSync("refreshing", "");
          await quitting.promise;
          await setTimeout(1000);
          return { access: "new", refresh: "rotated", expires: Date.now() + 1e9 };
        },
      },
    });
  };`;

test("Pi does not quit before a child's own model runtime has saved a refreshed login", async (t) => {
  const files = {
    "agents/nothing.js": "export default () => {};",
    "agents/member.md": agentFile("member", "model: club/one\ntools: read\nextensions: ./nothing.js"),
    "auth.json": JSON.stringify({ club: { type: "oauth", access: "old", refresh: "spent", expires: 1 } }),
  };
  const pi = await startPi(t, {
    files,
    prepare({ agentDir }) {
      const { baseUrl } = JSON.parse(read(agentDir, "models.json")).providers.local;
      write(agentDir, { "extensions/club.js": provider(baseUrl) });
    },
  });
  await pi.ticket([{ agent: "member", prompt: "Go" }]);
  await until(() => existsSync(join(pi.cwd, "refreshing")));
  await pi.stop();
  assert.equal(JSON.parse(read(pi.agentDir, "auth.json")).club.refresh, "rotated");
});
