import { isDeepStrictEqual } from "node:util";
import { partText } from "../api/signature.js";
import { partsIn, partsOf } from "../api/turns.js";
import type { ApiRequest, Part, Reply, Turn } from "../api/wire.js";
import { digest } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { lacksIdsOf } from "./audit.js";

type Stored = Pick<ApiRequest, "system" | "tools" | "turns">;

/** An answered request, kept so that a later one can be seen to continue it. */
export interface HistoryEntry<Owner> {
  /** Later responses have higher numbers. */
  number: number;
  owner: Owner;
  reply: Reply;
  api: string;
  model: string;
  /** The request, if the server holds it. */
  serverHistory: Stored | undefined;
  /** Its keys in the index. */
  keys: string[];
  prefix: string;
  bytes: number;
  isContinued: boolean;
  /** It is set once its calls have been sent back without a fault, and has the order of their results and the short texts. */
  results?: ReadonlyMap<string, { place: number; text?: string }>;
}

export interface Joined<Owner> {
  /** It includes the history that the server holds. */
  request: ApiRequest;
  parent: HistoryEntry<Owner> | undefined;
  /** The turns after the parent's request: its response as sent back, the results, and whatever follows. */
  added: Turn[];
  prefix: string;
  /** Whether the turns before `added` are not the parent's, because they were trimmed or rewritten. */
  isEdited?: boolean;
}

/** How many exchanges with the same history are searched, newest first, when ids do not tell them apart. */
const MAX_SAME_PREFIX = 64;

/** A multimap whose lists keep only their newest entries. */
class Index<Value> {
  private readonly lists = new Map<string, Value[]>();

  newestFirst(key: string): readonly Value[] {
    return this.lists.get(key) ?? [];
  }

  add(key: string, value: Value): void {
    const list = this.lists.get(key);
    if (!list) this.lists.set(key, [value]);
    else if (list.unshift(value) > MAX_SAME_PREFIX) list.pop();
  }

  /** Only the oldest value is ever removed. */
  remove(key: string, value: Value): void {
    const list = this.lists.get(key) ?? [];
    if (list.at(-1) === value) list.pop();
    if (!list.length) this.lists.delete(key);
  }
}

/** A fingerprint of the history up to each turn. Thinking is left out, since loops may drop it from older turns. */
function prefixes(turns: readonly Turn[], before = ""): string[] {
  let prefix = before;
  return turns.map(({ role, parts }) => {
    prefix = digest(
      parts.reduce((text, part) => (part.type === "thinking" ? text : text + partText(part)), prefix + role),
    );
    return prefix;
  });
}

function withoutText({ role, parts }: Turn): Turn {
  const kept = parts.filter(({ type }) => type !== "text" && type !== "thinking");
  return { role, parts: kept.map((part) => (part.type === "result" ? { ...part, content: "" } : part)) };
}

function pairingIds(parts: readonly Part[]): string[] {
  const ids: string[] = [];
  for (const part of parts) if ((part.type === "call" || part.type === "result") && part.id) ids.push(part.id);
  return ids;
}

/** Whether a turn says what the reply said, apart from its ids. */
function resembles(turn: Turn | undefined, reply: Reply): boolean {
  const normalized = (parts: Part[]): string =>
    partsOf(parts, "call")
      .map((call) => partText({ ...call, id: "" }))
      .join() || partsOf(parts, "text").map(partText).join("");
  return turn?.role === "assistant" && normalized(turn.parts) === normalized(reply.parts);
}

/** Tells which earlier exchange a request continues, however conversations interleave. It forgets the oldest first. */
export class History<Owner> {
  private readonly all: HistoryEntry<Owner>[] = [];
  private readonly index = new Index<HistoryEntry<Owner>>();
  private bytes = 0;
  private added = 0;

  /**
   * `seesEveryRequest` is true when all requests pass through abreast. Then, if a history is known but its response is
   * not, the agent edited that response. In a log, it could be a response that was never recorded.
   */
  constructor(
    private readonly seesEveryRequest: boolean,
    private readonly onForget?: (owner: Owner) => void,
  ) {}

  join(sent: ApiRequest): Joined<Owner> {
    const turns = sent.turns.map((turn) => this.withoutReferences(turn));
    if (sent.serverHistory) {
      const [parent] = this.index.newestFirst(serverKey(sent.serverHistory));
      const added: Turn[] = parent ? [{ role: "assistant", parts: parent.reply.parts }, ...turns] : turns;
      const stored = "keepsSettings" in sent.serverHistory ? parent?.serverHistory : undefined;
      const kept = stored && { system: stored.system, tools: stored.tools };
      const request = { ...sent, ...kept, turns: [...(parent?.serverHistory?.turns ?? []), ...added] };
      return { request, parent, added, prefix: prefixes(added, parent?.serverHistory && parent.prefix).at(-1) ?? "" };
    }
    const marks = prefixes(turns);
    const unedited = this.byHistory(turns, marks);
    const [parent, start] = unedited ??
      this.byCallId(turns) ??
      (this.seesEveryRequest ? this.byCallId(turns, 0) : undefined) ?? [undefined, turns.length];
    const request = turns.every((turn, index) => turn === sent.turns[index]) ? sent : { ...sent, turns };
    return { request, parent, added: turns.slice(start), prefix: marks.at(-1) ?? "", isEdited: !unedited };
  }

  /** The response that asked for a call, unless several have used that id. */
  readonly responseWith = (id: string): HistoryEntry<Owner> | undefined => {
    const [entry, rival] = this.index.newestFirst(`call ${id}`);
    return rival ? undefined : entry;
  };

  add(joined: Joined<Owner>, reply: Reply, owner: Owner, sentBytes: number): void {
    const { request, prefix, parent } = joined;
    if (parent) parent.isContinued = true;
    const serverHistory = request.isStored || request.serverHistory ? this.toStore(joined) : undefined;
    const bytes = serverHistory ? sentBytes + request.turns.length * 8 : 0;
    const { api, model } = request;
    const keys = keysOf(request, reply, prefix);
    const entry = {
      number: this.added++,
      owner,
      reply,
      api,
      model,
      serverHistory,
      keys,
      prefix,
      bytes,
      isContinued: false,
    };
    this.all.push(entry);
    this.bytes += bytes;
    for (const key of keys) this.index.add(key, entry);
    while (this.all.length > LIMITS.historyExchanges || this.bytes > LIMITS.historyBytes) {
      const oldest = this.all.shift() as HistoryEntry<Owner>;
      this.bytes -= oldest.bytes;
      for (const key of oldest.keys) this.index.remove(key, oldest);
      this.onForget?.(oldest.owner);
    }
  }

  /** Only the mock reads the text of earlier turns. So a log's requests drop it, and share what they have in common. */
  private toStore({ request, parent, added, isEdited }: Joined<Owner>): Stored {
    if (this.seesEveryRequest) return request;
    const earlier = isEdited ? undefined : parent?.serverHistory?.turns;
    const similar = (parent ?? this.all.at(-1))?.serverHistory;
    return {
      system: similar?.system === request.system ? similar.system : request.system,
      tools: similar && isDeepStrictEqual(similar.tools, request.tools) ? similar.tools : request.tools,
      turns: earlier ? earlier.concat(added.map(withoutText)) : request.turns.map(withoutText),
    };
  }

  private withoutReferences(turn: Turn): Turn {
    if (!turn.parts.some((part) => part.type === "reference")) return turn;
    const stored = ({ item }: Part): Part | undefined =>
      this.index.newestFirst(`item ${item}`)[0]?.reply.parts.find((part) => part.item === item);
    return { ...turn, parts: turn.parts.map((part) => (part.type === "reference" && stored(part)) || part) };
  }

  private byHistory(turns: Turn[], marks: string[]): [HistoryEntry<Owner>, number] | undefined {
    for (let start = turns.length - 1; start > 0; start--) {
      const prefix = marks[start - 1];
      const samePrefix = this.index.newestFirst(`prefix ${prefix}`);
      if (!samePrefix.length) continue;
      const ids = pairingIds(partsIn(turns.slice(start, start + 2)));
      const namedBy = (id: string): HistoryEntry<Owner>[] =>
        this.index.newestFirst(`call ${id}`).filter((entry) => entry.prefix === prefix);
      const named = namedBy(ids.find((id) => namedBy(id).length) ?? "");
      // In a log, other ids may be those of another conversation with the same prompt, whose response was not logged.
      const mayBeIts = (entry: HistoryEntry<Owner>): boolean =>
        this.seesEveryRequest || !ids.length || !lacksIdsOf(partsOf(entry.reply.parts, "call"), ids);
      const similar = named.length
        ? named
        : samePrefix.filter((entry) => resembles(turns[start], entry.reply) && mayBeIts(entry));
      const isWaiting = (entry: HistoryEntry<Owner>): boolean => !entry.isContinued;
      const waitsForResults = (entry: HistoryEntry<Owner>): boolean =>
        isWaiting(entry) && entry.reply.stop === "tool_use";
      const parent =
        similar.find(isWaiting) ?? similar[0] ?? (this.seesEveryRequest ? samePrefix.find(waitsForResults) : undefined);
      // If the history goes on to the calls of a later response, an earlier turn must have been edited.
      const [later = parent] = this.byCallId(turns) ?? [];
      return parent && later === parent ? [parent, start] : undefined;
    }
    return undefined;
  }

  /** For a history whose earlier turns were trimmed or rewritten. It looks at the turns from `from` on. */
  private byCallId(
    turns: Turn[],
    from = turns.findLastIndex((turn) => turn.role === "assistant"),
  ): [HistoryEntry<Owner>, number] | undefined {
    for (const id of pairingIds(partsIn(turns.slice(Math.max(from, 0))))) {
      const parent = this.responseWith(id);
      if (!parent || parent.isContinued) continue;
      const asked = new Set(pairingIds(parent.reply.parts));
      const start = turns.findIndex((turn) => pairingIds(turn.parts).some((other) => asked.has(other)));
      if (this.seesEveryRequest || resembles(turns[start], parent.reply)) return [parent, start];
    }
    return undefined;
  }
}

function serverKey(history: NonNullable<ApiRequest["serverHistory"]>): string {
  return "after" in history ? `reply ${history.after}` : `conversation ${history.conversation}`;
}

function keysOf(request: ApiRequest, reply: Reply, prefix: string): string[] {
  const keys = [`prefix ${prefix}`, ...pairingIds(reply.parts).map((id) => `call ${id}`)];
  if (request.serverHistory && "conversation" in request.serverHistory) keys.push(serverKey(request.serverHistory));
  if (request.isStored)
    keys.push(`reply ${reply.id}`, ...reply.parts.flatMap(({ item }) => (item ? `item ${item}` : [])));
  return keys;
}
