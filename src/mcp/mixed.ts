import { type Behaviour, type Bench, type Examination, isRateLimit } from "./examine.js";
import { isSteady, tookTurns } from "./timing.js";

export interface Examined {
  examination: Examination;
  behaviour: Behaviour;
}

export interface Mixed {
  kind: "overlapped" | "serial" | "busy" | "unclear";
  tools: string[];
  /** The sum of their times alone. */
  aloneMs: number;
  togetherMs: number;
  error?: string;
}

const MAX_TOOLS = 4;
/** Beside a tool that takes this many times as long, a call's time is lost in the other's variation. */
const MAX_RATIO = 4;

const overlaps = ({ behaviour }: Examined): boolean => ["free", "limited", "partly"].includes(behaviour.kind);
const fails = ({ behaviour }: Examined): boolean => behaviour.kind === "serial" || behaviour.kind === "busy";

/** The quickest tools, at least two, that take similar times. */
function similar(examined: Examined[], most: number): Examined[] | undefined {
  const timeOf = ({ examination }: Examined): number => examination.lowMs;
  const sorted = examined.toSorted((a, b) => timeOf(a) - timeOf(b));
  return sorted
    .map((first, index) =>
      sorted.slice(index, index + most).filter((each) => timeOf(each) <= MAX_RATIO * timeOf(first)),
    )
    .find(({ length }) => length > 1);
}

/** Chooses different tools to send together. Those whose own calls overlap come first, since a shared lock would be a new finding. */
export function chooseMixed(examined: Examined[]): Examined[] | undefined {
  const judged = examined.filter((each) => overlaps(each) || fails(each));
  return similar(judged.filter(overlaps), MAX_TOOLS) ?? similar(judged.filter(fails), 2) ?? similar(judged, 2);
}

/** Sends one call of each tool at the same moment. A bad result must repeat, unless each tool has had one already. */
export async function timeMixed(bench: Bench, chosen: Examined[]): Promise<Mixed> {
  const times = chosen.map(({ examination }) => examination.lowMs);
  const aloneMs = times.reduce((sum, ms) => sum + ms);
  const once = async (): Promise<Mixed> => {
    const calls = chosen.map(({ examination }) => examination.nextCall());
    const answers = await bench.send(calls, aloneMs);
    const togetherMs = Math.max(...answers.map(({ ms }) => ms));
    const facts = { tools: calls.map(({ tool }) => tool), aloneMs, togetherMs };
    const refused = answers.findIndex(({ error }) => error !== undefined);
    if (refused >= 0) {
      const [alone] = await bench.send(calls.slice(refused, refused + 1), aloneMs);
      const error = answers[refused]?.error;
      return { ...facts, kind: alone?.error === undefined && !isRateLimit(error) ? "busy" : "unclear", error };
    }
    if (answers.some(({ ms }, index) => !isSteady(ms, times[index] as number))) return { ...facts, kind: "unclear" };
    return { ...facts, kind: tookTurns(times, togetherMs) ? "serial" : "overlapped" };
  };
  const first = await once();
  for (let left = chosen.every(fails) ? 0 : 2; left > 0 && first.kind !== "overlapped"; left--) {
    const next = await once();
    if (next.kind !== first.kind) return next.kind === "overlapped" ? next : { ...next, kind: "unclear" };
  }
  return first;
}
