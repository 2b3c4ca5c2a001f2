import { sum } from "d3-array";
import { priceList } from "../api/prices.js";
import { distinctListOf, formatCount, formatMs, listOf, plural } from "../base/format.js";
import { groupBy, present } from "../base/lists.js";
import { DEFAULT_MOCK_TIMING } from "../scenario/schema.js";
import { scriptsOf } from "../scenario/scripts.js";
import { type Setup, setupName, usesRealTools, usesServers } from "../scenario/setup.js";
import {
  cannotRunReference,
  FORMAT,
  hasAgent,
  isInShard,
  lacksParallelSwitch,
  originOf,
  type RunHeader,
} from "../trace/run.js";
import { ARM_KINDS, mainArmKind, REFERENCE, styleOf } from "../trace/strategies.js";
import { rank, savingsOf } from "./compare/arms.js";
import { gatedSetups, isSteady, judgeSetup, overallVerdict } from "./gate/judge.js";
import { type Drawing, drawingOf, type Report, type RunSummary } from "./report.js";
import { type Entry, type Row, rowOf, whyNotReference } from "./row.js";
import { judgeSuite } from "./suite/gate.js";
import { leaderboardOf } from "./suite/leaderboard.js";
import { suiteArmsOf } from "./suite/scores.js";
import type { Tally } from "./tally.js";

/** `skippedMs` is unset if it is not known how much the run skipped. */
function agentTimes({ skipping }: RunHeader, skippedMs: number | undefined): string {
  if (!skippedMs && !(skipping && skippedMs === undefined)) return "Times are your agent's, on the real clock.";
  const amount = skippedMs ? ` (${formatMs(skippedMs)} in all)` : "";
  return `Times are your agent's, and include the waits for the mock and its tools that abreast skipped${amount}.`;
}

function missingSwitch(header: RunHeader): string | undefined {
  if (hasAgent(header) || !header.runners.includes(REFERENCE)) return undefined;
  const models = new Set(header.setups.filter(lacksParallelSwitch).map(({ scenario }) => scenario.model));
  if (!models.size) return undefined;
  const fact = `The API has no switch that makes ${listOf([...models])} call one tool at a time`;
  return originOf(header) === "live"
    ? `${fact}, so serial and the speed-up over it are left out there.`
    : `${fact}, so only the mock can run serial there.`;
}

export function provenanceOf(header: RunHeader, skippedMs?: number): string {
  return present([sourcesOf(header, skippedMs), missingSwitch(header)]).join(" ");
}

function sourcesOf(header: RunHeader, skippedMs: number | undefined): string {
  const { source, clock, baseUrl } = header;
  const tools = header.setups.some(usesRealTools) ? "real" : "simulated";
  const times = hasAgent(header) ? agentTimes(header, skippedMs) : "";
  if (source === "live") {
    const urls = distinctListOf(present(header.setups.map((setup) => setup.baseUrl ?? baseUrl)));
    const model = `The model was live${urls ? `, at ${urls}` : ""}, and tokens are as it reported them.`;
    return `${model} ${times || `Request times were measured; tool times are ${tools}.`}`;
  }
  if (source === "replay") {
    const tokens = header.recordedFrom === "mock" ? "the mock's estimates" : "the recording's; nothing was spent";
    return `The responses were replayed from a ${header.recordedFrom} run, with ${tools} tool times. Tokens and cost are ${tokens}.`;
  }
  const mocked =
    times ||
    (header.setups.some(usesServers)
      ? "Its times follow from the scenario. The MCP servers' tools really ran, on the real clock."
      : `Times follow from the scenario's latencies${clock === "real" ? ", which ran on the real clock" : ""}.`);
  return `The model was a mock. ${mocked} Tokens and cost are estimates.`;
}

const missingNote = (count: number): string =>
  `${plural(count, "planned trial")} did not run, so these figures are based on fewer trials.`;

function missingTrials(tally: Tally, setups: Iterable<number> = tally.header.setups.keys()): number {
  const { header } = tally;
  let missing = 0;
  for (const setup of setups) {
    for (let trial = 0; trial < header.trials; trial++) {
      if (isInShard(header, setup, trial) && !tally.has(setup, trial)) missing++;
    }
  }
  return missing;
}

function noSpeedupNote({ arm, row }: Entry): string | undefined {
  const why = row.strategy === REFERENCE && row.trials > 0 ? whyNotReference(arm) : undefined;
  return why && `${row.scenario} has no speed-up on ${row.model}, because ${why}.`;
}

/** What a recording never put to the test. */
function unexercisedNotes({ arm: { scenario, unchecked } }: Entry): (string | false)[] {
  if (!scenario?.recorded) return [];
  const called = new Set(scriptsOf(scenario).flatMap(({ key }) => key.calls.map(({ tool }) => tool.name)));
  const tools = [...scenario.tools.map(({ name }) => name), ...[...unchecked.unrecorded.tools].sort()].filter(
    (name) => !called.has(name),
  );
  const prompts = [...unchecked.unrecorded.prompts].sort().map((name) => `"${name}"`);
  return [
    tools.length > 0 &&
      `${scenario.name} never calls ${listOf(tools, 10)}. To test ${tools.length > 1 ? "them" : "it"}, record a task that does.`,
    prompts.length > 0 &&
      `The system prompt of ${listOf(prompts)} has changed since ${scenario.name} was recorded, and the mock ignores prompts. To test it, add --live, or record again.`,
  ];
}

function runNotes(tally: Tally, entries: Entry[]): string[] {
  const { header } = tally;
  const rows = entries.map(({ row }) => row);
  const modelsWith = (test: (row: Row) => boolean): string => distinctListOf(rows.filter(test).map((row) => row.model));
  const unpriced = modelsWith((row) => row.inputTokens !== null && row.costUsd === null);
  const priceOf = priceList(header.prices);
  const standIns = new Set(
    rows.flatMap((row) => (row.costUsd ? (row.modelsCalled ?? []) : [])).filter((model) => !priceOf(model)),
  );
  const silent = modelsWith((row) => row.trials > 0 && row.inputTokens === null);
  const retries = rows.reduce((sum, row) => sum + row.retries, 0);
  const waitedMs = rows.reduce((sum, row) => sum + row.retryWaitMs, 0);
  const missing = header.gate || header.suite ? 0 : missingTrials(tally);
  const agents = entries.filter(({ row }) => row.strategy === "agent" && row.trials > 0);
  // A gate lists in its verdict those that keep it from passing.
  const unchecked = agents.flatMap(({ arm }) => {
    const canTime = header.runners.includes(REFERENCE);
    const listed = header.gate ? arm.unchecked.list(canTime, header.source === "live") : [];
    return arm.unchecked.list(canTime).filter((gap) => !listed.includes(gap));
  });
  const leftOut = new Set(present(agents.flatMap(({ arm }) => [...arm.unchecked.leftOut])));
  const drifted = agents.flatMap(({ arm }) => arm.unchecked.results.drifted ?? []);
  const instantWrites = agents.flatMap(({ arm }) => [...arm.unchecked.instantWrites]).sort();
  const idle = agents.find(({ row }) => row.rounds === 0 && row.minRounds);
  return present([
    ...new Set(header.suite ? [] : entries.map(noSpeedupNote)),
    header.shard && `This is shard ${header.shard.index} of ${header.shard.count}. "abreast report" merges the shards.`,
    ...(header.gate?.baselines ?? []).flatMap(({ leftOut, values }, setup) => {
      const name = setupName(header.setups[setup] as Setup);
      return [
        leftOut &&
          `The baseline of ${name} leaves out ${leftOut.trials} of its ${plural(leftOut.of, "trial")}, which failed or were not correct.`,
        values.tokens.every((tokens) => tokens === null) &&
          `The baseline of ${name} has no token counts, so tokens were not compared with it.`,
      ];
    }),
    ...[...tally.whyRealTime]
      .sort(([a], [b]) => a - b)
      .map(([setup, why]) => `${setupName(header.setups[setup] as Setup)} ran in real time, because ${why}.`),
    header.skipping === "unguarded" &&
      tally.skippedMs > 0 &&
      "With --clock virtual, no trial was checked for the agent's own timers. A timeout that would fire in real time is not seen, and a rate limit can look like lost time. To check for these, leave out --clock.",
    missing > 0 && missingNote(missing),
    retries > 0 &&
      `${plural(retries, "retry", "retries")} of failed requests took ${formatMs(waitedMs)}. The reported times exclude this.`,
    header.setups.some(usesServers) &&
      header.runners.every((kind) => ARM_KINDS[kind].concurrency !== "one") &&
      'No arm ran the calls one at a time, so whether an MCP server overlaps them is unknown. "abreast check --mcp" shows that.',
    unpriced && `No price is known for ${unpriced}, so cost is unknown. Add a price with --prices FILE.`,
    standIns.size > 0 &&
      `No price is known for ${listOf([...standIns])}, so cost is at the prices of the model that was asked for. Name it with --model, or add its price with --prices FILE.`,
    silent && `${silent}: the server reported no usage, so tokens and cost are unknown.`,
    header.source === "live" &&
      rows.some((row) => row.cachedTokens || row.cacheWriteTokens) &&
      "The prompt cache was in use. Each conversation warms it for later ones. On some APIs, serial does not share it with the other strategies.",
    ...[...new Set(unchecked)].map((text) => `Cannot tell ${text}`),
    ...new Set(agents.flatMap(unexercisedNotes)),
    drifted.length > 0 &&
      `The results of ${distinctListOf(drifted)} differ from the recording, in the same way in every run. That fails nothing, since test data may change.`,
    instantWrites.length > 0 &&
      `The loop starts ${distinctListOf(instantWrites)} beside other calls. That fails nothing, because such a write never waits, and so cannot be interrupted. It will race once it waits for a database or a service, so have writes run alone.`,
    leftOut.size > 0 &&
      `A serial run ${leftOut.has("failed") ? "failed" : "was cut short"}, and is left out of the serial row. It needs a step for each call, so the agent's own limit on steps is the likely cause. This does not count against the agent.`,
    entries.some(({ arm }) => arm.hasUnrunCalls) &&
      "After a failed write, some expected calls never ran. A strategy that skipped them did less work, which is part of its speed-up.",
    idle &&
      `The agent called none of the tools of ${idle.row.scenario}. It must offer the model tools of the same names: ${listOf(idle.arm.scenario?.tools.map(({ name }) => name) ?? [])}.`,
  ]);
}

/** A suite with more set-ups than this has rows for only the first of them. */
const MAX_SUITE_SETUPS = 3000;

export function entriesOf(tally: Tally): (Entry & { setup: number })[] {
  const { header } = tally;
  const all = header.gate ? gatedSetups(tally) : [...header.setups.keys()];
  const setups = header.suite ? all.filter((setup) => tally.mainArm(setup).length).slice(0, MAX_SUITE_SETUPS) : all;
  const isPlanned = (setup: number): boolean => !header.shard && !tally.mainArm(setup).unchecked.leftOut.size;
  return setups.flatMap((setup) =>
    tally
      .armsOf(setup)
      .filter((arm) => arm.name.strategy !== REFERENCE || !cannotRunReference(header, header.setups[setup] as Setup))
      // A gate runs serial only for the set-ups that need it, and a shard may get none of a set-up's trials.
      .filter((arm) => arm.length > 0 || (header.gate ? arm === tally.mainArm(setup) : isPlanned(setup)))
      .map((arm) => ({ setup, arm, row: rowOf(arm, tally.arm(setup, REFERENCE)) })),
  );
}

/** The part of a summary that a run and a comparison have in common. */
export function summaryOf(header: RunHeader, entries: Entry[]): Omit<RunSummary, "notes"> {
  return {
    format: FORMAT,
    source: header.source,
    clock: header.clock,
    seed: header.seed,
    provenance: provenanceOf(header),
    estimatedTokens: originOf(header) === "mock",
    results: entries.map(({ row }) => row),
    savings: [],
    rankings: [],
  };
}

function suiteReport(tally: Tally, figures: RunSummary, drawings: Drawing[]): Report<"run" | "gate"> {
  const { header } = tally;
  const judged = header.gate && judgeSuite(tally);
  const trials = judged ? Math.max(1, ...judged.map(({ wanted }) => wanted)) : header.trials;
  const arms = suiteArmsOf(tally);
  const summary = { ...leaderboardOf(arms, header, trials), ...figures };
  const kept = summary.leaderboard.filter(({ dropped }) => !dropped);
  const planned = arms.filter((arm) =>
    kept.some(({ model, variant }) => model === arm.model && variant === arm.variant),
  );
  const missing = judged
    ? 0
    : missingTrials(
        tally,
        planned.flatMap(({ tasks }) => [...tasks.values()].map(({ setup }) => setup)),
      );
  const failed = sum(arms, ({ tasks }) =>
    sum(tasks.values(), ({ arm }) => arm.completed + arm.failures.size - arm.judged),
  );
  const notes = present([
    kept.length < arms.length &&
      "An arm that was clearly behind (*) was dropped, so its figures are from fewer tasks. --full keeps every arm.",
    missing > 0 && missingNote(missing),
    failed > 0 &&
      `The API failed in ${plural(failed, "trial")}, which the scores leave out. --resume tries those again.`,
    header.setups.length > MAX_SUITE_SETUPS &&
      `The JSON has "results" for only the first ${formatCount(MAX_SUITE_SETUPS)} pairs of a task and an arm. The leaderboard covers them all.`,
  ]);
  summary.notes.unshift(...notes);
  if (!judged) return { kind: "run", summary, drawings };
  const gate = judged.map(({ result }) => result);
  return {
    kind: "gate",
    summary: { ...summary, verdict: overallVerdict(gate.map(({ verdict }) => verdict)), gate },
    drawings,
  };
}

function styleNotes(header: RunHeader): string[] {
  const { runners, hint, setups } = header;
  const [styled] = runners.filter(styleOf);
  const assumed = (["script_start", "script_pause"] as const).filter((key) =>
    setups.some(({ scenario }) => scenario.mock?.[key] === undefined),
  );
  return present([
    hint,
    styled && !runners.includes("parallel") && `To see what ${styled} saves, add --strategy parallel.`,
    runners.includes("programmatic") &&
      originOf(header) === "mock" &&
      assumed.length > 0 &&
      `A script's times are assumptions: ${listOf(assumed.map((key) => `mock.${key} is ${formatMs(DEFAULT_MOCK_TIMING[key])}`))}. The scenario can set them.`,
  ]);
}

export function summarise(tally: Tally): Report<"run" | "gate"> {
  const { header } = tally;
  const entries = entriesOf(tally);
  const summary: RunSummary = { ...summaryOf(header, entries), notes: runNotes(tally, entries) };
  summary.provenance = provenanceOf(header, tally.skippedMs);
  if (tally.skippedMs) summary.skippedMs = tally.skippedMs;
  summary.savings = groupBy(entries, ({ setup }) => setup)
    .filter((group) => !group.some(noSpeedupNote))
    .flatMap((group) => savingsOf(group.map(({ row }) => row)));
  summary.notes.push(...styleNotes(header));
  const drawings = entries.map(drawingOf);
  if (header.suite) return suiteReport(tally, summary, drawings);
  if (header.gate) {
    // Against a fixed mock, an interval would describe only the machine.
    for (const { arm, row } of header.gate.steadyTrials ? entries : [])
      if (isSteady(arm) && row.wallMs) Object.assign(row.wallMs, { low: null, high: null });
    // A gate stops each arm after a different number of trials, so ranking its arms would be unfair.
    const gate = gatedSetups(tally).map((setup) => judgeSetup(tally, setup).result);
    const verdict = overallVerdict(gate.map((arm) => arm.verdict));
    return { kind: "gate", summary: { ...summary, verdict, gate }, drawings };
  }
  const contenders = entries.filter(({ row }) => row.strategy === mainArmKind(header.runners));
  const byScenario = groupBy(contenders, ({ row }) => row.scenario);
  summary.rankings = present(byScenario.map((group) => rank(group, originOf(header) === "mock")));
  return { kind: "run", summary, drawings };
}
