import { fileURLToPath } from "node:url";
import { PROVIDERS } from "../api/providers.js";
import { clip, listOf } from "../base/format.js";
import type { Scenario } from "../scenario/schema.js";

const MAX_RECORDED_PROMPT = 20_000;

const urlVariables = PROVIDERS.map((provider) => provider.urlVariables[0]);
/** For messages: where an agent must take its API's address from. */
export const URL_VARIABLES = listOf(urlVariables, 9, "or");

/** The built stdio relay. The path works because this file and the bundles are all two folders deep. */
export function mcpRelayPath(): string {
  return fileURLToPath(new URL("../../dist/mcp/relay.js", import.meta.url));
}

/** A tool's definition has no place for its effect, and the APIs reject further fields. */
export function writeToolsOf({ tools }: Scenario): string[] {
  return tools.filter((tool) => tool.effect === "write").map((tool) => tool.name);
}

/** The variables that give an agent its task. `url` is the gateway's. */
export function taskVariables(scenario: Scenario, url: string): Record<string, string> {
  // A recorded app has prompts of its own, which may be too long for a variable.
  const isOwn = scenario.recorded && scenario.conversations;
  return {
    ABREAST_TOOLS_URL: `${url}/tools`,
    ABREAST_MODEL: scenario.model,
    ABREAST_SYSTEM: isOwn ? "" : (scenario.system ?? ""),
    ABREAST_PROMPT: isOwn ? clip(scenario.prompt, MAX_RECORDED_PROMPT) : scenario.prompt,
    ABREAST_WRITE_TOOLS: writeToolsOf(scenario).join(),
    ...(scenario.max_concurrency && { ABREAST_MAX_CONCURRENCY: String(scenario.max_concurrency) }),
  };
}
