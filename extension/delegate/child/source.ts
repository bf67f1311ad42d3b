// A child of `delegate`, as a source of the session watcher.

import { Inbox } from "../../receipts/sources/inbox.ts";
import { currentOrigin } from "../../receipts/sources/origin.ts";
import type { Source } from "../../receipts/sources/session-watcher.ts";
import type { CallRecorder } from "../../receipts/tool-calls.ts";
import type { TaskCall } from "../recording.ts";
import type { ChildLink } from "./child.ts";

/**
 * Sends a session's calls to the recording of whichever task is using it.
 * @param isShellConfined Tells whether the session's commands run behind a boundary.
 */
export function delegateSource(link: ChildLink, isShellConfined: () => boolean): Source {
  const work: CallRecorder = {
    async before(call) {
      const made: TaskCall = { ...call, isConfined: call.command !== undefined && isShellConfined() };
      return link.hooks ? link.hooks.recording.before(made) : "The task has ended.";
    },
    after: async (id, succeeded) => link.hooks?.recording.after(id, succeeded),
  };
  return {
    isMain: false,
    inbox: new Inbox(),
    origin: currentOrigin,
    // The task ends its recording itself, after any further attempt and its verification.
    begin: () => ({ work, async finish() {} }),
    callRuns: ({ id, tool }) => link.hooks?.toolRuns(id, tool),
  };
}
