// What Pi and its spare runner say to each other: lines of JSON, over a socket that is the spare's descriptor 3.
//
// The socket is also the spare's lifeline. The kernel closes Pi's end however Pi ends, and the spare then exits.

export const CHANNEL_FD = 3;

/** A spare that has had no launch for this long exits. */
export const IDLE_LIMIT_MS = 5 * 60_000;

/** Pi's one message. */
export interface Launch {
  /** The path that a new runner would get as its argument. */
  config: string;
  stdout: string;
  stderr: string;
}

/**
 * The spare's messages. It says `ready` or `failed` when it has loaded, and `stale` if it was given a launch but
 * has to become a new runner to run it.
 */
export type Report = { kind: "ready" } | { kind: "failed" | "stale"; why: string };

export const lineOf = (message: Launch | Report) => `${JSON.stringify(message)}\n`;
