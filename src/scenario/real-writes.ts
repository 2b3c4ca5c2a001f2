import { InputError } from "../base/errors.js";
import { listOf, plural } from "../base/format.js";
import type { Scenario } from "./schema.js";

/**
 * Throws if a tool would really write. `conversations` is how many times each scenario would run. A server omits it,
 * because it cannot know.
 */
export function refuseRealWrites(runs: { scenario: Scenario; conversations?: number }[]): void {
  const counts = new Map<string, number>();
  for (const { scenario, conversations = 1 } of runs) {
    for (const { name } of scenario.tools.filter((tool) => tool.run && tool.effect === "write")) {
      const calls = scenario.calls.filter((call) => call.tool === name && call.returns === undefined);
      counts.set(name, (counts.get(name) ?? 0) + calls.length * conversations);
    }
  }
  if (!counts.size) return;
  const each = runs[0]?.conversations === undefined ? " in each conversation" : "";
  const tools = [...counts].map(
    ([name, count]) => `${name} ${count ? `about ${plural(count, "time")}${each}` : "whenever the model asks"}`,
  );
  throw new InputError(
    `This would really run ${listOf(tools, 20)}, on inputs that a model or the mock makes up. ${counts.size > 1 ? "These tools write" : "That tool writes"}. ` +
      'To go ahead, add --allow-writes (in the library, allowWrites). To simulate a tool, replace its "run" with a "latency".',
  );
}
