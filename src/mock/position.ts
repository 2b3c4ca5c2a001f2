import { isForced, toolsOnOffer } from "../api/tools-on-offer.js";
import type { ApiRequest, Turn } from "../api/wire.js";
import { listOf, plural } from "../base/format.js";
import type { KeyCall } from "../scenario/answer-key.js";
import { Progress } from "../scenario/progress.js";
import type { Scenario } from "../scenario/schema.js";
import type { Script } from "../scenario/scripts.js";
import { resolveName } from "../scenario/tool-names.js";
import type { FreshValues } from "./fresh-values.js";
import { reportsFailure } from "./traced-call.js";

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

/** The agent has done something that the scenario's conversations do not allow for. That is no fault of its loop. */
export class Mismatch extends Error {}

export function mismatchIn({ name }: Script, what: string): Mismatch {
  return new Mismatch(`In the conversation "${name}", ${what}.`);
}

export function extraTurn(script: Script): Mismatch {
  return mismatchIn(script, `the agent went on after the ${plural(script.turns.length, "user turn")} that it lists`);
}

/** Checks a request that fits no listed conversation. One that only wants an answer is a side request. */
export function checkUnlisted({ tools, recorded }: Scenario, request: ApiRequest): void {
  const offered = toolsOnOffer(request).map(({ name }) => name);
  if (!offered.length || (offered.length === 1 && isForced(request.toolChoice))) return;
  if (recorded || tools.some(({ name }) => offered.includes(name)))
    throw new Mismatch(`The agent began a conversation that it does not list, with the tools ${listOf(offered, 20)}.`);
}

/** Says what differs, and how to bring the scenario up to date. */
export function describeMismatch({ name, recorded }: Scenario, difference: string): string {
  const advice = recorded
    ? 'If the app has changed, record it again: run "abreast record" with this scenario as --out. That keeps your edits.'
    : 'Change its "conversations" to match, or write them with "abreast record".';
  return `The scenario ${name} does not fit the agent. ${difference}\n${advice}`;
}
