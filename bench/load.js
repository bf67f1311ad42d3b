// The inputs that can make a task slow, each at its usual size and at ten times that.

import { Receipts, WriteLedger } from "../index.js";
import { repository, scratch, sh } from "../tests/support/repo.js";
import { median, ms, table, time, times } from "./measure.js";

/**
 * Runs `script` as a task's one shell call, and gives the time that recording it took.
 * @type {(receipts: Receipts, cwd: string, script: string) => Promise<number>}
 */
async function recorded(receipts, cwd, script) {
  let recorder = /** @type {import("../index.js").TaskRecorder | undefined} */ (undefined);
  const opening = await time(async () => {
    recorder = await receipts.record({ cwd, label: "bench", limits: { maxFileBytes: 100 << 20 } });
    await recorder.before({ id: "call" });
  });
  sh(cwd, script);
  return opening + (await time(() => recorder?.finish()));
}

/** @type {(make: string, change: string) => Promise<number>} */
function changeOfOneFile(make, change) {
  const cwd = repository();
  sh(cwd, `${make} > rows; git add rows; git commit -qm rows; sleep 0.1; git status`);
  return recorded(new Receipts(scratch()), cwd, change);
}

/** @type {Record<string, [usual: number, measure: (size: number) => Promise<number>]>} */
const LOADS = {
  "A line added to a text file of 1 MB": [
    1e6,
    (bytes) => changeOfOneFile(`seq 9999999 | head -c ${bytes}`, "echo x >> rows"),
  ],
  "70,000 lines shuffled": [70_000, (lines) => changeOfOneFile(`seq ${lines}`, "shuf -o rows rows")],
  "A task in a store of 100 receipts": [
    100,
    async (count) => {
      const [receipts, cwd] = [new Receipts(scratch()), repository()];
      const took = [];
      for (let task = 0; task < count; task++) took.push(await recorded(receipts, cwd, `echo ${task} > a.txt`));
      return median(took.slice(-21));
    },
  ],
  "Admitting 10 writers with 256 globs each": [
    10,
    (count) => {
      const cwd = repository();
      const claims = Array.from({ length: count }, (_, index) => {
        const writes = Array.from({ length: 256 }, (_, glob) => `src/area${glob}/writer${index}/**`);
        return { index, label: `writer ${index}`, cwd, isolated: false, writes };
      });
      return time(() => new WriteLedger().admit("bench", claims));
    },
  ],
};

export async function load() {
  const row = table("Receipts and scopes under load", "Work", "Usual", "Ten times", "Time grows");
  for (const [name, [usual, measure]] of Object.entries(LOADS)) {
    const [one, ten] = [await measure(usual), await measure(usual * 10)];
    row(name, ms(one), ms(ten), times(ten / one));
  }
}
