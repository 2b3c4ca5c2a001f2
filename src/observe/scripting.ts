import { lastUserText, textIn, textsSent } from "../api/turns.js";
import type { ApiRequest, Turn } from "../api/wire.js";
import { FreshValues } from "../mock/fresh-values.js";
import { type Position, positionIn } from "../mock/position.js";
import { ScriptPicker } from "../mock/script-picker.js";
import type { Scenario } from "../scenario/schema.js";
import { isSideScript, scriptOf } from "../scenario/scripts.js";
import { offeredTools } from "../scenario/tool-names.js";
import { type ConversationInfo, endsTurn } from "../trace/trace.js";
import type { RecordedRequest } from "./conversation.js";

function followContext(
  { script: { context }, freshValues }: Pick<Position, "script" | "freshValues">,
  { system }: ApiRequest,
  added: Turn[],
): void {
  if (context) for (const text of [system, ...textsSent(added)]) freshValues?.learnAmong(context, text);
}

/** Keeps track of where each conversation stands in the scenario. */
export class Scripting {
  private readonly picker: ScriptPicker | undefined;

  constructor(
    private readonly scenario: Scenario,
    isOneTrial: boolean,
  ) {
    this.picker = scenario.conversations && new ScriptPicker(scenario, isOneTrial && scenario.recorded === true);
  }

  /** The position of a conversation's first request. There is none if the scenario lists no such conversation. */
  start(request: ApiRequest): Position | undefined {
    if (!this.picker) return positionIn(scriptOf(this.scenario), request);
    const script = this.picker.pick(request);
    if (!script) return undefined;
    const freshValues = new FreshValues();
    freshValues.learn(script.scenario.system ?? "", request.system);
    freshValues.learn(script.scenario.prompt, lastUserText(request.turns));
    followContext({ script, freshValues }, request, request.turns);
    // Any history in the request comes from before the listed conversation began.
    return { ...positionIn(script, { turns: [] }), freshValues };
  }

  /** The position of a request that continues `parent`, and adds these turns to its history. */
  advance({ position, traced }: RecordedRequest, request: ApiRequest, added: Turn[]): Position | undefined {
    if (!position) return undefined;
    const { script, responses, turn, responsesInTurn, freshValues } = position;
    followContext(position, request, added);
    if (!endsTurn(traced)) return { ...position, responses: responses + 1, responsesInTurn: responsesInTurn + 1 };
    freshValues?.learn(script.turns[turn + 1]?.prompt ?? "", textIn(added, "user"));
    return { ...position, responses: responses + 1, turn: turn + 1, responsesInTurn: 0 };
  }

  /** What a conversation is, given its latest request. `known` is what its earlier requests showed. */
  describe(position: Position | undefined, request: ApiRequest, known?: ConversationInfo): ConversationInfo {
    if (known && (this.picker || (known.role === "main" && !known.missingTools))) return known;
    if (!position) return { role: "side" };
    const { script } = position;
    if (this.picker) return { role: isSideScript(script) ? "side" : "main", name: script.name };
    const { tools } = script.key;
    const offered = offeredTools(tools, request);
    const missingTools = (known?.missingTools ?? [...tools.keys()]).filter((name) => !offered.has(name));
    const { startedBy } = known ?? {};
    if (missingTools.length === tools.size) return known ?? { role: "side" };
    return { role: "main", missingTools: missingTools.length ? missingTools : undefined, startedBy };
  }
}
