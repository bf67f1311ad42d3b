// The full scan that follows a receipt. Nobody waits for it, except a process that is about to exit.

import type { TaskRecorder } from "../../lib/internal.js";
import { harmless, state } from "./sources/process-state.ts";

const checking = new Set<TaskRecorder>();

/** Starts the scan that the recorder's `finishEarly` has left, and tells the user what it adds to the receipt. */
export function checkLater(recorder: TaskRecorder) {
  if (checking.size === 0) process.on("exit", checkAll);
  checking.add(recorder);
  harmless(async () => {
    const record = await recorder.check().finally(() => {
      checking.delete(recorder);
      if (checking.size === 0) process.off("exit", checkAll);
    });
    if (record) state.conversation?.tellAmended(record);
  });
}

function checkAll() {
  for (const recorder of checking) harmless(() => recorder.checkSync());
}
