// What the receipt commands need from the Pi session that they run in.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Receipts } from "../../index.js";

export interface ReceiptService {
  pi: ExtensionAPI;
  /** The session's folder, which decides whose receipts are listed. */
  cwd: string;
  receipts: Receipts;
  /** The label of a task that may write in `root` but has not begun, which the change log cannot know of. */
  queuedWriterIn(root: string): string | null;
}
