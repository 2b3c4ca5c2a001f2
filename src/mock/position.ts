import type { ApiRequest } from "../api/wire.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { Progress } from "../scenario/progress.js";
import type { Script } from "../scenario/scripts.js";
import { resolveName } from "../scenario/tool-names.js";
import { reportsFailure } from "../tools/traced-call.js";
import type { FreshValues } from "./fresh-values.js";

/** How far a conversation has got through its script. */
export interface Position {
  script: Script;
  progress: Progress;
  /** The number of responses so far. */
  responses: number;
  /** The index of the user turn, and the number of responses that it has had. */
  turn: number;
  responsesInTurn: number;
  /** For a listed conversation. */
  freshValues?: FreshValues;
}

/** Works out the position from a request's history, for a request that continues no known response. */
export function positionIn(script: Script, { turns }: Pick<ApiRequest, "turns">): Position {
  const progress = new Progress(script.key);
  const asked = new Map<string, KeyCall | null>();
  let responses = 0;
  for (const { role, parts } of turns) {
    if (role === "assistant") responses++;
    for (const part of parts) {
      if (part.type === "call")
        asked.set(part.id, progress.claim(resolveName(script.key.tools, part.name), part.input));
      const call = part.type === "result" && !part.isRunning && asked.get(part.id);
      if (call) progress.settle(call, !reportsFailure(part, call));
    }
  }
  return { script, progress, responses, turn: 0, responsesInTurn: responses };
}

/** The calls that a perfect model would make now. */
export function dueCalls({ script, progress, turn }: Position): KeyCall[] {
  const due = progress.due();
  return script.turns.length > 1 ? due.filter(({ index }) => (script.turnOfCall[index] ?? 0) <= turn) : due;
}
