import { groupBy } from "../base/lists.js";
import type { ExpectedCall, ListedConversation, ParsedCall, UserTurn } from "./schema.js";

/** Fills in what a list of calls leaves unsaid: their ids, and the calls that each waits for. */

export function turnsOf(conversation: ListedConversation): UserTurn[] {
  return conversation.turns ?? [conversation];
}

/** Gives each conversation its name, and the settings of the one that it is `like`. */
export function completeConversations(
  listed: readonly ListedConversation[] = [],
): (ListedConversation & { name: string })[] {
  const earlier = new Map<string | undefined, ListedConversation>();
  return listed.map((conversation, index) => {
    const { model, system, tools } = earlier.get(conversation.like) ?? {};
    const complete = { model, system, tools, ...conversation, name: conversation.name ?? `conversations[${index}]` };
    earlier.set(complete.name, complete);
    return complete;
  });
}

/** A call with no id takes its tool's name. Further calls to that tool add #2, #3 and so on. */
function named(calls: readonly ParsedCall[]): ExpectedCall[] {
  const uses = new Map<string, number>(calls.flatMap(({ id }) => (id ? [[id, 1] as const] : [])));
  return calls.map((call) => {
    if (call.id) return { ...call, id: call.id };
    const use = (uses.get(call.tool) ?? 0) + 1;
    uses.set(call.tool, use);
    return { ...call, id: use === 1 ? call.tool : `${call.tool}#${use}` };
  });
}

function waitFor(calls: ExpectedCall[], earlier: readonly ExpectedCall[]): void {
  const ids = earlier.map(({ id }) => id);
  for (const call of calls) call.after = call.after.length ? [...new Set([...call.after, ...ids])] : ids;
}

/** Takes the calls of each user turn, and returns them with their ids and with `after` complete. */
export function completeCalls(turns: readonly (readonly ParsedCall[])[]): ExpectedCall[][] {
  const all = named(turns.flat());
  let lastOfEarlierTurns: ExpectedCall[] = [];
  return turns.map(({ length }) => {
    const calls = all.splice(0, length);
    const inRounds = calls.filter(({ round }) => round).sort((a, b) => Number(a.round) - Number(b.round));
    const rounds = groupBy(inRounds, ({ round }) => round);
    for (const [index, round] of rounds.entries()) waitFor(round, rounds[index - 1] ?? []);
    if (turns.length === 1 || !length) return calls;
    const needed = new Set(calls.flatMap(({ after }) => after));
    const ids = new Set(calls.map(({ id }) => id));
    const first = calls.filter(({ after }) => !after.some((id) => ids.has(id)));
    waitFor(first, lastOfEarlierTurns);
    lastOfEarlierTurns = calls.filter(({ id }) => !needed.has(id));
    return calls;
  });
}

/** Returns the length of the longest chain that ends at each call. Calls in or after a cycle are omitted. */
export function chainDepths(calls: readonly ExpectedCall[]): Map<string, number> {
  const dependents = new Map<string, ExpectedCall[]>(calls.map((call) => [call.id, []]));
  for (const call of calls) for (const id of call.after) dependents.get(id)?.push(call);
  const waiting = new Map(calls.map((call) => [call, call.after.length]));
  const depths = new Map(calls.filter((call) => !call.after.length).map((call) => [call.id, 1]));
  // Iterating over a Map also visits the entries added meanwhile, so the depths come in increasing order.
  for (const [id, depth] of depths) {
    for (const dependent of dependents.get(id) ?? []) {
      const left = (waiting.get(dependent) ?? 0) - 1;
      waiting.set(dependent, left);
      if (left === 0) depths.set(dependent.id, depth + 1);
    }
  }
  return depths;
}
