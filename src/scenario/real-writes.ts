import { InputError } from "../base/errors.js";
import { listOf, plural } from "../base/format.js";
import type { Scenario } from "./schema.js";
import { scriptOf, scriptsOf } from "./scripts.js";

interface PlannedRuns {
  scenario: Scenario;
  /** How many times the scenario would run. A server omits it, because it cannot know. */
  times?: number;
}

/**
 * Throws if a tool would really write: a `run` function, an MCP server's tool, or an app's own tool if an agent plays a
 * recorded scenario.
 */
export function refuseRealWrites(runs: PlannedRuns[], { isAgent = true, isLive = false } = {}): void {
  const counts = new Map<string, number>();
  const ownTools = new Set<string>();
  let hasServerTools = false;
  for (const { scenario, times = 1 } of runs) {
    const isOwn = isAgent && scenario.recorded;
    const calls = (isAgent ? scriptsOf(scenario) : [scriptOf(scenario)]).flatMap((script) => script.scenario.calls);
    for (const { name, run, server } of scenario.tools.filter(
      (tool) => (tool.run || isOwn) && tool.effect === "write",
    )) {
      const count = calls.filter(
        (call) => call.tool === name && (isOwn || server || call.returns === undefined),
      ).length;
      // The mock asks only for the listed calls.
      if (!count && !isLive && (server || !run)) continue;
      counts.set(name, (counts.get(name) ?? 0) + count * times);
      hasServerTools ||= Boolean(server);
      if (!run) ownTools.add(name);
    }
  }
  if (!counts.size) return;
  const each = runs[0]?.times === undefined ? " in each conversation" : "";
  const tools = [...counts].map(
    ([name, count]) => `${name} ${count ? `about ${plural(count, "time")}${each}` : "whenever the model asks"}`,
  );
  const [inputs, advice] = [...counts.keys()].some((name) => ownTools.has(name))
    ? [
        "in your app",
        'Point the app at test data first. If a tool changes nothing, give it "effect: read" in the scenario',
      ]
    : [
        "on inputs that a model or the mock makes up",
        hasServerTools
          ? 'A server\'s tool counts as a write unless it has readOnlyHint. If one changes nothing, list it under "tools" with "effect: read". To leave tools out, list the others under the server\'s own "tools"'
          : 'To simulate a tool, replace its "run" with a "latency"',
      ];
  throw new InputError(
    `This would really run ${listOf(tools, 20)}, ${inputs}. ${counts.size > 1 ? "These tools write" : "That tool writes"}. ` +
      `To go ahead, add --allow-writes (in the library, allowWrites). ${advice}.`,
  );
}
