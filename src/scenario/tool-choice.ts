import type { ToolChoice } from "../api/wire.js";
import type { Scenario } from "./schema.js";

/** Returns the tool choice that applies until every expected call is made. */
export function gatheringChoice(setting: Scenario["tool_choice"]): ToolChoice {
  if (typeof setting !== "object") return setting ?? "auto";
  return setting.tool === undefined ? (setting.gather ?? "auto") : { tool: setting.tool };
}

export function answeringChoice(setting: Scenario["tool_choice"]): ToolChoice {
  return (typeof setting === "object" && setting.answer) || "auto";
}
