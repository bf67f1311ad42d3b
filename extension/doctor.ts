// The text of `/delegate doctor`.

import { addonPath, addonVersion } from "../index.js";
import type { Start } from "./delegate/register.js";

export function doctorReport({ toolStatus, otherReports }: Start): string {
  return [
    `pi-native-subagents ${addonVersion()}`,
    `Addon: ${addonPath()}`,
    `delegate tool: ${toolStatus}`,
    ...otherReports(),
  ].join("\n");
}
