import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";

/** Where the programs that tests and benchmarks run beside ours are installed. */
export const PEERS = join(tmpdir(), `pi-native-subagents-peers-${userInfo().username}`);
