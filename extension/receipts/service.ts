// What the receipt commands need from the Pi session that they run in.

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { ReceiptHistory, Receipts } from "../../lib/internal.js";

export interface ReceiptService {
  pi: ExtensionAPI;
  receipts: Receipts;
  history: ReceiptHistory;
  /** Unset until the `delegate` tool or its command is first used. */
  delegation?: {
    /** Runs `show` while children's questions wait. One that opened under an overlay would take the user's keys unseen. */
    holdingQuestions<T>(show: () => Promise<T>): Promise<T>;
  };
}
