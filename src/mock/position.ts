import type { ApiRequest, Turn } from "../api/wire.js";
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
  return advance({ script, progress: new Progress(script.key), responses: 0, turn: 0, responsesInTurn: 0 }, turns);
}

/** Moves a position past more of its history. The turns must include the calls of the results that they have. */
export function advance(position: Position, turns: readonly Turn[]): Position {
  const { script, progress } = position;
  const asked = new Map<string, KeyCall | null>();
  for (const { role, parts } of turns) {
    if (role === "assistant") {
      position.responses++;
      position.responsesInTurn++;
    }
    for (const part of parts) {
      if (part.type === "call")
        asked.set(part.id, progress.claim(resolveName(script.key.tools, part.name), part.input));
      const call = part.type === "result" && !part.isRunning && asked.get(part.id);
      if (call) progress.settle(call, !reportsFailure(part, call));
    }
  }
  return position;
}

/** The calls that a perfect model would make now. */
export function dueCalls({ script, progress, turn }: Position, most?: number): KeyCall[] {
  const due = progress.due(most);
  return script.turns.length > 1 ? due.filter(({ index }) => (script.turnOfCall[index] ?? 0) <= turn) : due;
}
