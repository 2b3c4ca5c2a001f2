import type { ApiRequest, ToolDefinition } from "../../api/wire.js";
import { InputError } from "../../base/errors.js";
import { listOf } from "../../base/format.js";
import { getOrAdd } from "../../base/lists.js";
import type { Scenario, Tool } from "../../scenario/schema.js";
import { scriptsOf } from "../../scenario/scripts.js";
import { offeredTools } from "../../scenario/tool-names.js";
import { hasFailed, isServed, type ModelRequest } from "../../trace/trace.js";

/** The mock asks only for the listed calls. */
function askableWrites(scenario: Scenario, isLive: boolean): Map<string, Tool> {
  const askable = isLive ? scenario.tools : scriptsOf(scenario).flatMap(({ key }) => key.calls.map(({ tool }) => tool));
  return new Map(askable.filter(({ effect }) => effect === "write").map((tool) => [tool.name, tool]));
}

/** What an agent's runs have shown of it. Above all, whether abreast simulates its tools or it runs them itself. */
export class ToolSources {
  /** Whether it has asked abreast for the list of tools, over HTTP or MCP. */
  hasListed = false;
  /** Whether it has given the model the result of a call that never came to abreast. */
  hasOwnTools = false;
  hasSeveralConversations = false;
  /** The tools that it has had abreast run. */
  readonly served = new Set<string>();
  private readonly writes = new WeakMap<Scenario, Map<string, Tool>>();

  learn({ conversation, calls, stop }: ModelRequest): void {
    this.hasSeveralConversations ||= conversation > 0;
    for (const { name } of calls.filter(isServed)) this.served.add(name);
    // A loop may answer calls without running them, if they were cut off or came after a failure.
    if (stop !== "tool_use" || calls.some((call) => isServed(call) && hasFailed(call))) return;
    this.hasOwnTools ||= calls.some(
      ({ name, expected, isFinal, sentBack }) =>
        expected !== null && !isFinal && sentBack === "result" && !this.served.has(name),
    );
  }

  /** The error to stop with, if the request offers a write that is not known to be simulated. */
  refuseWrites(scenario: Scenario, request: ApiRequest, isLive: boolean): InputError | undefined {
    // The mock's scripts call only the MCP server that is named abreast.
    if (request.scriptTool) return undefined;
    const writes = getOrAdd(this.writes, scenario, () => askableWrites(scenario, isLive));
    const unknown = [...offeredTools(writes, request)].flatMap(([name, offered]) => {
      const tool = writes.get(name);
      return tool && !this.isServed(tool, offered) ? name : [];
    });
    if (!unknown.length) return undefined;
    const why = this.hasOwnTools ? "runs tools of its own" : "did not take the definition from abreast";
    return new InputError(
      `The model may ask for ${listOf(unknown, 20)}, which ${unknown.length > 1 ? "write" : "writes"}. The agent ${why}, so such a call might really run. ` +
        "To go ahead, point the agent at test data, and add --allow-writes (in the library, allowWrites). " +
        "To have the writes simulated, let the agent list its tools with GET $ABREAST_TOOLS_URL, and run them there.",
    );
  }

  /** An agent that offers a tool as abreast listed it has no code for that tool. Clients may reflow a description. */
  private isServed({ name, description = "" }: Tool, offered: ToolDefinition): boolean {
    const [firstLine = ""] = description.trim().split("\n", 1);
    const isAsListed = this.hasListed && (!offered.description || offered.description.includes(firstLine));
    return this.served.has(name) || (isAsListed && !this.hasOwnTools);
  }
}
