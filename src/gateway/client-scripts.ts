import { toolsOnOffer } from "../api/tools-on-offer.js";
import type { ApiRequest, ChosenCall, Part, ToolDefinition } from "../api/wire.js";
import { type AnyJson, asText, parseJson, records } from "../base/json.js";
import { AnswerKey } from "../scenario/answer-key.js";
import type { Scenario } from "../scenario/schema.js";
import { offeredTools } from "../scenario/tool-names.js";

/**
 * Some coding agents let the model call MCP tools only from a script that the agent runs. The mock then sends each batch
 * as one script, which starts all its calls together. The rest of abreast sees the calls and their results.
 */

const PREFIX = "mcp__abreast__";
const CALLS_LINE = /^const calls = (\[.*\]);$/m;
const RESULTS_LINE = /abreast-results (\[.*\])/;

/** The tool that runs scripts, if the scenario's tools can be reached in no other way. */
function scriptToolIn(request: ApiRequest, scenario: Scenario): ToolDefinition | undefined {
  const tool = toolsOnOffer(request).find(({ name }) => name === request.sender?.agent.scripts?.tool);
  const { tools } = AnswerKey.of(scenario);
  return tool && !scenario.recorded && ![...offeredTools(tools, request).keys()].some((name) => tools.has(name))
    ? tool
    : undefined;
}

export function asScript(calls: ChosenCall[], tool: ToolDefinition, { sender }: ApiRequest): ChosenCall {
  const code = `${sender?.agent.scripts?.firstLine}
const calls = ${JSON.stringify(calls.map(({ name, input }) => ({ name, input })))};
const run = async ({ name, input }) => tools[name.replaceAll("-", "_")](input);
const ended = await Promise.allSettled(calls.map(run));
text("abreast-results " + JSON.stringify(ended.map(({ value, reason }) => value ?? { isError: true, content: [{ text: String(reason) }] })));`;
  return tool.isCustom
    ? { name: tool.name, tool, input: code, rawArguments: code }
    : { name: tool.name, tool, input: { code } };
}

/** Puts the calls of the mock's scripts, and their results, in the place of those scripts. `counts` remembers them. */
export function unwrapped(parts: Part[], counts = new Map<string, number>()): Part[] {
  return parts.flatMap((part): Part[] => {
    if (part.type === "call") {
      const code = asText((part.input as AnyJson)?.code ?? part.input);
      const calls = records(parseJson(CALLS_LINE.exec(code)?.[1] ?? ""));
      counts.set(part.id, calls.length);
      if (calls.length)
        return calls.map(({ name, input }, index) => ({ ...part, id: `${part.id}_${index}`, name, input }));
    }
    const count = part.type === "result" && counts.get(part.id);
    if (!count) return [part];
    const results = records(parseJson(RESULTS_LINE.exec(part.content)?.[1] ?? ""));
    return Array.from({ length: count }, (_, index) => {
      const { isError = false, content } = results[index] ?? { isError: true, content: [{ text: part.content }] };
      const text = records(content).map((block) => asText(block.text));
      return { type: "result", id: `${part.id}_${index}`, content: text.join("\n"), isError };
    });
  });
}

/** The request as it would be if the agent offered the scenario's tools itself. */
export function withoutScripts(request: ApiRequest, scenario: Scenario): ApiRequest {
  const scriptTool = scriptToolIn(request, scenario);
  if (!scriptTool) return request;
  const counts = new Map<string, number>();
  const hidden = scenario.tools.map(({ name, input_schema }) => ({ name: PREFIX + name, input_schema }));
  const turns = request.turns.map((turn) => ({ ...turn, parts: unwrapped(turn.parts, counts) }));
  // The switch allows one script in a response, and says nothing about the calls in it.
  return { ...request, scriptTool, turns, tools: [...request.tools, ...hidden], parallelOff: false };
}
