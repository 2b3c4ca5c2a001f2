import { partsIn, partsOf } from "../api/turns.js";
import type { PartOf, Turn } from "../api/wire.js";
import { namesOf } from "../base/format.js";
import { canonical } from "../base/json.js";
import { matches } from "../scenario/inputs.js";
import type { RecordedRequest } from "./conversation.js";
import type { HistoryEntry } from "./history.js";
import { normalized } from "./results.js";

/** Finds earlier rounds that a loop has merged, reordered or changed. Dropping or shortening them is compaction. */

type RecordedEntry = HistoryEntry<RecordedRequest>;
type SentCall = PartOf<"call">;

/** Words with which loops mark a result that they have cleared. */
const CLEARED = /clear|truncat|omit|remov|compact|elid|prun|summar|redact|expired|…|\.\.\./i;

/** A longer result is not kept, so a change to it goes unseen. */
const MAX_KEPT_LENGTH = 2_000;

/** The results that a request is the first to carry, in the order in which it sends them. */
export function firstResults(added: readonly Turn[]): NonNullable<RecordedEntry["results"]> {
  const results = partsOf(partsIn(added), "result").filter(({ isRunning }) => !isRunning);
  return new Map(
    results.map(({ id, content }, place) => [
      id,
      { place, text: content.length <= MAX_KEPT_LENGTH ? content : undefined },
    ]),
  );
}

const callsOf = ({ reply }: RecordedEntry): SentCall[] => partsOf(reply.parts, "call");

function changeIn(entry: RecordedEntry, sent: SentCall[]): string | undefined {
  const asked = callsOf(entry);
  if (sent.length < asked.length)
    return `The round with ${namesOf(callsOf(entry))} was later sent with only some of its calls.`;
  const isChanged = ({ id, name, input }: SentCall): boolean => {
    const echo = sent.find((call) => call.id === id);
    if (!echo || echo.name !== name) return true;
    return (
      !matches(input, echo.input) &&
      canonical(echo.input).length >= canonical(input).length &&
      !CLEARED.test(canonical(echo.input))
    );
  };
  const changed = asked.find(isChanged);
  return changed && `The earlier call to ${changed.name} was later sent with another name or input.`;
}

function changedResult({ id, content }: PartOf<"result">, entry: RecordedEntry | undefined): string | undefined {
  const first = entry?.results?.get(id)?.text;
  if (first === undefined || first === content || content.length < first.length || CLEARED.test(content))
    return undefined;
  if (normalized(content).includes(normalized(first))) return undefined;
  return `The result of ${callsOf(entry as RecordedEntry).find((call) => call.id === id)?.name} was later sent with other text.`;
}

function reorderedResults(
  results: PartOf<"result">[],
  responseWith: (id: string) => RecordedEntry | undefined,
): string | undefined {
  let last: { entry: RecordedEntry; place: number } | undefined;
  for (const { id } of results) {
    const entry = responseWith(id);
    const place = entry?.results?.get(id)?.place;
    if (!entry || place === undefined) continue;
    if (last?.entry === entry && place < last.place)
      return `The results of ${namesOf(callsOf(entry))} were sent in one order, and later in another.`;
    last = { entry, place };
  }
  return undefined;
}

/** `responseWith` gives the response that asked for a call. */
export function rewriteIn(
  turns: readonly Turn[],
  responseWith: (id: string) => RecordedEntry | undefined,
): string | undefined {
  let previous: RecordedEntry | undefined;
  for (const { parts } of turns) {
    const sent = partsOf(parts, "call");
    const entries = [...new Set(sent.flatMap(({ id, isAsync }) => (!isAsync && responseWith(id)) || []))];
    const [first, ...others] = entries.sort((a, b) => a.number - b.number);
    // An app may join the histories of several agents, in any order.
    const latest = others.findLast(({ owner }) => owner.conversation === first?.owner.conversation);
    if (first?.results && latest)
      return `The model asked for ${namesOf(callsOf(first))}, and in a later response for ${namesOf(callsOf(latest))}. The history merges them into one turn.`;
    if (first && previous?.owner.conversation === first.owner.conversation && first.number < previous.number)
      return `The round with ${namesOf(callsOf(first))} was moved after the later one with ${namesOf(callsOf(previous))}.`;
    const changes = partsOf(parts, "result").map((result) => changedResult(result, responseWith(result.id)));
    const evidence = (first?.results && first !== previous && changeIn(first, sent)) || changes.find(Boolean);
    if (evidence) return evidence;
    previous = first ?? previous;
  }
  return reorderedResults(partsOf(partsIn(turns), "result"), responseWith);
}
