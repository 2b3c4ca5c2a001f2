import type { AnswerKey, KeyCall } from "../../scenario/answer-key.js";
import type { Conversation, Step } from "../../trace/conversations.js";
import { callLabel, hasFailed, isServed, type ModelRequest, type ToolCall } from "../../trace/trace.js";

/** What happened to one expected call. Rounds count from 1. */
interface Attempts {
  firstRound: number;
  lastRound: number;
  /** The first round in which it could have been asked for. */
  earliestRound: number;
  retries: number;
  /** The round in which it succeeded. */
  doneRound: number | undefined;
  /** Whether the model ever asked for it after all the calls that it needs had succeeded. */
  wasInOrder: boolean;
  didRun: boolean;
  /** It is a recorded write that came after another. */
  mayWait?: true;
}

/** Why a trial is not good. */
export interface Reason {
  /** It can follow "because", and begins with "it" or "its". */
  clause: string;
  /** Whole sentences that say more, or what to change. */
  more?: string;
}

/** The clause with its full stop, and then the rest. */
export const sentencesOf = ({ clause, more }: Reason): string => (more ? `${clause}. ${more}` : `${clause}.`);

export interface Score {
  /** Why the conversation is not correct, or `null` if it is correct. */
  mistake: Reason | null;
  hasUnrunCalls: boolean;
  /** The responses in which the model itself asked for tools. */
  rounds: ModelRequest[];
  /** The fewest rounds that the model needed for the calls that it made, including retries of failed tools. */
  neededRounds: number;
  attempts: Map<KeyCall, Attempts>;
  /** Calls that repeat a successful call, or a call in the same response. */
  repeats: Set<ToolCall>;
}

export function directCalls({ calls }: ModelRequest): readonly ToolCall[] {
  return calls.some((call) => call.indirect) ? calls.filter((call) => !call.indirect) : calls;
}

function repeatsIn(steps: readonly Step[]): Set<ToolCall> {
  const repeats = new Set<ToolCall>();
  /** For each call: the number of writes up to its last attempt, and the response with that attempt if it failed. */
  const made = new Map<string, { writes: number; failedIn?: ModelRequest }>();
  let writes = 0;
  for (const { request } of steps) {
    for (const call of directCalls(request)) {
      const label = `${call.expected} ${callLabel(call)}`;
      const earlier = made.get(label);
      // A call is worth repeating after it has failed, and a read is worth repeating after a write.
      const isRetry = earlier?.failedIn !== undefined && earlier.failedIn !== request;
      if (earlier && !isRetry && (call.effect === "write" || earlier.writes === writes)) repeats.add(call);
      if (call.effect !== "read") writes++;
      const didSucceed = call.outcome === "ok" && call.sentBack !== "error";
      made.set(label, { writes, failedIn: didSucceed || (earlier && !earlier.failedIn) ? undefined : request });
    }
  }
  return repeats;
}

/** Whether an agent's own tool, or an MCP server's, failed, although the scenario does not say that it does. */
function isUnplannedFailure(call: ToolCall, { expected, tool }: KeyCall): boolean {
  return call.outcome === "error" && (!isServed(call) || tool.server !== undefined) && !(expected.fails ?? tool.fails);
}

/** Says what the model did in place of an expected call. */
export function neverMade(key: AnswerKey, call: KeyCall, requests: readonly ModelRequest[] = []): Reason {
  const [expected, calls] = [key.nameOf(call), requests.flatMap((request) => request.calls)];
  const other = calls.find(({ name, expected }) => name === call.tool.name && !expected);
  if (other) {
    const given = key.describe(other.name, other.input);
    return {
      clause:
        given === expected
          ? `it gave ${given} other arguments than expected`
          : `it called ${given}, where ${expected} was expected`,
    };
  }
  const said = requests.at(-1)?.said;
  const more = said && `It said: ${JSON.stringify(said)}`;
  return {
    clause:
      requests.length && !calls.length
        ? `it answered with no call, where ${expected} was expected`
        : `it never called ${expected}`,
    more,
  };
}

/** Whether the model was told of an error that the tool did not give, as after a loop's own timeout. */
function isWithheld(call: ToolCall): boolean {
  const { outcome, sentBack } = call;
  return isServed(call) && sentBack === "error" && (outcome === null || outcome === "ok" || outcome === "cancelled");
}

/** The last round in which the model did not yet have the result of a call that it asked for in `round`. */
function lastRoundWithout({ isBackground, endMs }: ToolCall, rounds: ModelRequest[], round: number): number {
  let last = round;
  while (isBackground && Number(rounds[last]?.startMs) < (endMs ?? 0)) last++;
  return last;
}

/** Scores a conversation against the answer key. */
export function scoreConversation({ steps, missingTools }: Conversation, key: AnswerKey, isRecorded = false): Score {
  const rounds = steps.map(({ request }) => request).filter(({ calls }) => calls.some((call) => !call.indirect));
  const attempts = new Map<KeyCall, Attempts>();
  const refused = new Set<KeyCall>();
  const withheld = new Set<KeyCall>();
  let mistake: Reason | null = null;
  for (const [index, request] of rounds.entries()) {
    const round = index + 1;
    // The calls of a truncated or refused response were never made.
    for (const call of request.stop === "tool_use" ? request.calls : []) {
      const expected = call.expected === null ? undefined : key.byId.get(call.expected);
      const earlier = expected && attempts.get(expected);
      const didWrite = call.effect === "write" && call.outcome !== "invalid" && call.outcome !== "skipped";
      if (didWrite && !expected)
        mistake ??= { clause: `it made the unexpected write ${key.describe(call.name, call.input)}` };
      if (didWrite && (earlier?.doneRound !== undefined || call.wasRepeated))
        mistake ??= { clause: `it ran the write ${call.name} twice` };
      if (!expected) continue;
      const state = earlier ?? {
        firstRound: round,
        lastRound: round,
        earliestRound: round,
        retries: 0,
        doneRound: undefined,
        wasInOrder: false,
        didRun: false,
      };
      if (state.doneRound === undefined && state.lastRound < round) state.retries++;
      state.lastRound = round;
      state.didRun ||= call.outcome !== "skipped";
      if (!hasFailed(call) || expected.expected.may_fail) state.doneRound ??= lastRoundWithout(call, rounds, round);
      else if (isUnplannedFailure(call, expected)) refused.add(expected);
      if (isWithheld(call) && !expected.expected.may_fail) withheld.add(expected);
      else withheld.delete(expected);
      state.wasInOrder ||= expected.needs.every((need) => (attempts.get(need)?.doneRound ?? round) < round);
      attempts.set(expected, state);
    }
  }

  for (const call of refused) {
    if (attempts.get(call)?.doneRound !== undefined) continue;
    if (call.tool.server)
      mistake ??= { clause: `it got only errors from the server "${call.tool.server}" for the call "${call.id}"` };
    mistake ??= {
      clause: `its own tool ${call.tool.name} failed on the input of the call "${call.id}"`,
      more: 'Mend the tool, or give that call an input that the tool accepts. If it is meant to fail, give it "may_fail: true".',
    };
  }

  for (const { id } of withheld)
    mistake ??= {
      clause: `it sent the model an error in place of the result of the call "${id}", although the tool did not fail`,
      more: "If the loop has a timeout for tools, raise it.",
    };

  const finish: number[] = [];
  /** The calls that were impossible with the tools that this conversation offered. */
  const excused = new Set<KeyCall>();
  const writes: KeyCall[] = [];
  let neededRounds = 0;
  let hasUnrunCalls = false;
  for (const call of key.inOrderOfNeed) {
    const state = attempts.get(call);
    if (missingTools?.includes(call.tool.name) || (missingTools && call.needs.some((need) => excused.has(need))))
      excused.add(call);
    if (!state && !excused.has(call))
      mistake ??= neverMade(
        key,
        call,
        steps.map(({ request }) => request),
      );
    else if (state && !state.wasInOrder)
      mistake ??= { clause: `it called ${key.nameOf(call)} before it had the results that it needs` };
    hasUnrunCalls ||= state?.didRun === false;
    const needs = call.needs.map((need) => finish[need.index] ?? 0);
    // A recording has no evidence that writes should share a response, so a model may also ask for them one by one.
    const mayWait = isRecorded && state && call.tool.effect === "write" && !call.expected.round;
    const earlierWrites = mayWait
      ? writes.filter((write) => (attempts.get(write)?.firstRound ?? 0) < state.firstRound)
      : [];
    const after = [...needs, ...earlierWrites.map(({ index }) => finish[index] ?? 0)].reduce(
      (a, b) => Math.max(a, b),
      0,
    );
    if (mayWait) writes.push(call);
    if (state && earlierWrites.length) state.mayWait = true;
    if (state) state.earliestRound = after + 1;
    const round = state ? after + 1 + state.retries : after;
    finish[call.index] = round;
    neededRounds = Math.max(neededRounds, round);
  }
  // Results that come one by one rightly lead to more rounds.
  if (rounds.some(({ calls }) => calls.some((call) => call.isBackground))) neededRounds = rounds.length;
  const calls = steps.reduce((sum, { request }) => sum + request.calls.length, 0);
  const repeats = calls > attempts.size ? repeatsIn(steps) : new Set<ToolCall>();
  const isExtra = (call: ToolCall, place: number, all: readonly ToolCall[]): boolean =>
    !call.expected || repeats.has(call) || all.findIndex(({ expected }) => expected === call.expected) < place;
  const [extra] = key.isExact ? rounds.flatMap((round) => directCalls(round).filter(isExtra)) : [];
  if (extra) mistake ??= { clause: `it made the extra call ${key.describe(extra.name, extra.input)}` };
  return { mistake, hasUnrunCalls, rounds, neededRounds, attempts, repeats };
}
