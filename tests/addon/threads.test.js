// Background work as a guest in Pi's process.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { LOAD, LOAD_RAW, runInNode } from "../support/node.js";
import { read, repository, scratch, sh, write } from "../support/repo.js";

const THREADS = `fs.readdirSync("/proc/self/task").map((id) => fs.readFileSync("/proc/self/task/" + id + "/comm", "utf8").trim())`;

/** Notes each thread that the addon starts, and each variable that is read by the addon or on one of its threads. */
const SPY = `
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
static int is_addon(void *address) { Dl_info found; return dladdr(address, &found) && strstr(found.dli_fname, ".node"); }
char *getenv(const char *name) {
  char thread[16] = "";
  prctl(PR_GET_NAME, thread);
  if (is_addon(__builtin_return_address(0)) || strstr(thread, "native-sub") || strstr(thread, "file-monitor"))
    dprintf(2, "%s reads %s\\n", gettid() == getpid() ? "main" : "worker", name);
  return ((char *(*)(const char *))dlsym(RTLD_NEXT, "getenv"))(name);
}
int pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *), void *argument) {
  if (is_addon(run)) dprintf(2, "a thread starts\\n");
  return ((typeof(pthread_create) *)dlsym(RTLD_NEXT, "pthread_create"))(thread, options, run, argument);
}`;
const spy = write(scratch(), { "spy.c": SPY });
sh(spy, "cc -shared -fPIC spy.c -o spy.so -ldl");
const spyOn = (script, env) => runInNode(script, { LD_PRELOAD: join(spy, "spy.so"), ...env }).stderr;

test("loading the addon starts no thread, and the first job does", () => {
  const [atLoad, later] = spyOn(
    `const raw = ${LOAD_RAW}; fs.writeSync(2, "loaded"); await raw.waitForEachOther(1)[0];`,
  ).split("loaded");
  assert.doesNotMatch(atLoad, /a thread starts/);
  assert.match(later, /a thread starts/);
});

test("only the JS thread reads the environment", () => {
  const [root, agentDir, log] = [repository(), scratch(), join(scratch(), "log")];
  const home = write(scratch(), { ".gitconfig": "[include]\npath = ~/more\n", more: "[core]\nautocrlf = true\n" });
  const notes = spyOn(
    `const addon = ${LOAD};
    const receipts = new addon.Receipts("${agentDir}");
    const recorder = await receipts.record({ cwd: "${root}", label: "child" });
    await recorder.before({ id: "call" });
    fs.writeFileSync("${root}/a.txt", "a\\r\\n");
    await addon.snapshotTrackedMutationsAsync("${root}");
    await receipts.restore({ id: (await recorder.finish()).receipt.id, direction: "undo" });
    await (${LOAD_RAW}).panicInMethod().catch(() => {});`,
    { HOME: home, GIT_CONFIG_GLOBAL: undefined, PI_NATIVE_SUBAGENTS_LOG: log },
  );
  assert.match(read(log), /a panic/);
  assert.match(notes, /^main reads PI_NATIVE_SUBAGENTS_LOG$/m);
  assert.deepEqual(notes.match(/^worker reads .*/gm), null);
});

test("Node waits for a job, but not for the idle thread that it leaves", () => {
  const { printed } = runInNode(
    `let isDone = false;
    (${LOAD_RAW}).waitForEachOther(1)[0].then(() => (isDone = true));
    process.on("exit", () => print([isDone, ${THREADS}.includes("native-subagent")]));`,
  );
  assert.deepEqual(printed, [true, true]);
});

test("a job runs while libuv's pool is full", () => {
  const pipe = join(scratch(), "pipe");
  sh(spy, `mkfifo ${pipe}`);
  const { printed } = runInNode(
    `const addon = ${LOAD};
    const reading = fs.promises.readFile("${pipe}", "utf8");
    const { dirtyFiles } = await addon.snapshotTrackedMutationsAsync("${write(repository(), { "a.txt": "edited" })}");
    fs.writeFileSync("${pipe}", "freed");
    print([dirtyFiles, await reading]);`,
    { UV_THREADPOOL_SIZE: "1" },
  );
  assert.deepEqual(printed, [["a.txt"], "freed"]);
});

test("a job starts however many others are blocked", () => {
  // tokio's default limit is 512 threads.
  const { printed } = runInNode(`print((await Promise.all((${LOAD_RAW}).waitForEachOther(600))).length);`);
  assert.equal(printed, 600);
});
