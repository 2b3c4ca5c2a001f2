import { draw } from "../../src/base/random.js";
import { ResultCheck } from "../../src/measure/agent/result-check.js";
import { loadOneScenario } from "../../src/scenario/load.js";
import { scriptsOf } from "../../src/scenario/scripts.js";

const TRIALS_IN_GATE = 7;

/** A recording of one batch, with a call of `get` for each of these results. */
export function recordingOf(results, tool = {}) {
  const calls = results.map((returns, id) => ({ tool: "get", input: { id }, returns }));
  return loadOneScenario({
    recorded: true,
    tools: [{ name: "get", latency: 1, ...tool }],
    conversations: [{ prompt: "Go.", calls }],
  });
}

/** Gives a function that returns the next number in (0, 1). */
export function randomFrom(seed) {
  let count = 0;
  return () => draw(`${seed} ${count++}`)[0];
}

/**
 * Checks the results of a gate's trials, with no process and no clock. `app` gets whether the run is batched, and
 * returns each call's result: text, data or an `Error`.
 */
export async function gateResults(scenario, app) {
  const [{ name: script, key }] = scriptsOf(scenario);
  const seen = { runs: 0, notices: [], faults: [], notes: undefined, usedUp: undefined };
  const run = async (kind) => {
    seen.runs++;
    const isBatched = kind === "together";
    const results = app(isBatched).map((result, index) => {
      const [call, isError] = [key.calls[index], result instanceof Error];
      const text = isError ? result.message : typeof result === "string" ? result : JSON.stringify(result);
      const place = { script, conversation: 0, request: 0, isOwn: true, isBatched };
      return [call.id, { ...place, key: call.id, call, text, isError, ignore: call.tool.ignore }];
    });
    return new Map(results);
  };
  const check = new ResultCheck(scenario, { redact: (text) => text, notify: (text) => seen.notices.push(text) });
  for (let trial = 0; trial < TRIALS_IN_GATE && !seen.faults.length && !check.usedUp; trial++) {
    const trace = await check.check({ requests: [{ calls: [] }] }, await run("together"), run);
    Object.assign(seen, { faults: trace.requests[0].faults ?? [], notes: trace.results, usedUp: check.usedUp?.reason });
  }
  return { ...seen, kinds: seen.faults.map(({ kind }) => kind) };
}

const shuffled = (items, random) =>
  items
    .map((item) => [random(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);

/** Each makes one app's harmless variation. That gets the call's place among those that have ended. */
const NOISE = {
  milliseconds:
    ({ clock }) =>
    () =>
      new Date(clock()).toISOString(),
  seconds:
    ({ clock }) =>
    () =>
      Math.floor(clock() / 1000),
  minutes:
    ({ clock }) =>
    () =>
      Math.floor(clock() / 60_000),
  id:
    ({ random }) =>
    () =>
      `req_${Math.floor(random() * 2 ** 32).toString(36)}`,
  lastingCounter:
    ({ count = 0 }) =>
    () =>
      ++count,
  counterOfRun: () => (place) => `T-${101 + place}`,
  // It alternates from one run to the next, as the alone and together runs might.
  server:
    ({ runs = 0 }) =>
    (place) =>
      ["east", "west"][(place ? runs : ++runs) % 2],
  choice({ random }) {
    const share = 0.5 + 0.45 * random();
    return () => (random() < share ? "sunny" : ["cloudy", "rainy"][Math.floor(2 * random())]);
  },
  optional({ random }) {
    const share = random();
    return () => (random() < share ? "a coupon" : null);
  },
  list:
    ({ random }) =>
    () =>
      shuffled(["kettle", "lamp", "tent", "stove"], random),
};

/** An app of 2 to 6 calls, whose results are JSON or text, with up to four kinds of noise. `wrongShare` of its batches lose a value. */
export function randomApp(seed, wrongShare = 0) {
  const random = randomFrom(seed);
  const calls = Array.from({ length: 2 + Math.floor(5 * random()) }, (_, index) => index);
  const [isText, failsLoudly] = [random() < 0.3, random() < 0.5];
  let nowMs = 1.8e12 + 1e9 * random();
  const clock = () => {
    nowMs += 300 * random();
    return nowMs;
  };
  const kinds = shuffled(Object.keys(NOISE), random).slice(0, 1 + Math.floor(4 * random()));
  const makers = kinds.map((kind) => [kind === "seconds" ? "at" : kind, NOISE[kind]({ random, clock })]);
  return (isBatched) => {
    const wrong = isBatched && random() < wrongShare ? calls.length - 1 : -1;
    const results = [];
    for (const [place, index] of (isBatched ? shuffled(calls, random) : calls).entries()) {
      const fields = {
        total: index === wrong ? 0 : 1000 * (index + 1),
        ...Object.fromEntries(makers.map(([kind, make]) => [kind, make(place)])),
      };
      const result = isText ? Object.entries(fields).flat().join(" ") : fields;
      results[index] = index === wrong && failsLoudly ? new Error("The session is in use.") : result;
    }
    return results;
  };
}

/** The share of gates with a finding, and with a difference that stayed undecided, and their mean number of runs. */
export async function ratesOf(gates, wrongShare) {
  const totals = { found: 0, undecided: 0, runs: 0 };
  for (let seed = 0; seed < gates; seed++) {
    const app = randomApp(seed, wrongShare);
    const { kinds, notes, runs, usedUp } = await gateResults(await recordingOf(app(false)), app);
    totals.found += (wrongShare ? kinds.includes("unsafe-overlap") : kinds.length > 0) ? 1 : 0;
    totals.undecided += notes?.undecided || notes?.varied || usedUp ? 1 : 0;
    totals.runs += runs;
  }
  return Object.fromEntries(Object.entries(totals).map(([name, total]) => [name, total / gates]));
}
