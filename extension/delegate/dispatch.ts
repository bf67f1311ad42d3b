import type { Batch } from "./batch.ts";
import type { Delegation } from "./delegation.ts";
import type { Parent } from "./parent.ts";

/** One batch, with all that running it takes. */
export interface Dispatch {
  delegation: Delegation;
  batch: Batch;
  parent: Parent;
}
