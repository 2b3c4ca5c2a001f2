import { isForced, toolsOnOffer } from "../api/tools-on-offer.js";
import type { ApiRequest } from "../api/wire.js";
import { listOf, plural } from "../base/format.js";
import type { Scenario } from "../scenario/schema.js";
import type { Script } from "../scenario/scripts.js";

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
    ? 'If the app has changed, record it again: run "abreast record" with the same --agent, and with this scenario as --out. That keeps your effects and gate rules.'
    : 'Change its "conversations" to match, or write them with "abreast record".';
  return `The scenario ${name} does not fit the agent. ${difference}\n${advice}`;
}
