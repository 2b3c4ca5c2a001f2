import { PRICES_AS_OF } from "../../api/prices.js";
import { InputError } from "../../base/errors.js";
import { formatCount, listOf, plural } from "../../base/format.js";
import { LIMITS } from "../../base/limits.js";
import { present } from "../../base/lists.js";
import { describeLeftOut, describeSkipped, type ReadStats } from "../../logs/outcomes.js";
import { FORMAT } from "../../trace/run.js";
import { drawingOf, type LogSummary, type Report } from "../report.js";
import { type Row, rowOf } from "../row.js";
import { known, roundNoise } from "../statistics.js";
import type { Metric } from "../trial/metrics.js";
import type { Calendar } from "./calendar.js";
import { addSaved, type LogFacts } from "./facts.js";
import { adviceFor } from "./habits.js";
import { dayOf, momentOf } from "./period.js";
import { type LogTally, UNKNOWN_MODEL } from "./tally.js";

const LISTED_HABITS = 20;
const SAVING_METHOD =
  "The saving counts single reads in a row of which none shows a sign of needing an earlier one's result, and to-do updates that could have gone with the next call. Its time is that of all their requests and waits but the longest, without the longer writing of a batch. Its cost is the input of the requests saved, with cache writes priced as reads.";

function notesOn(tally: LogTally, stats: ReadStats | undefined, rows: Row[]): string[] {
  const { withoutUsage, outputOnly, unlisted } = tally.all;
  const unpriced = [...tally.models]
    .filter(([, { counter }]) => counter.unpriced)
    .map(([model, { counter }]) => {
      const responses = plural(counter.unpriced, "response");
      if (model === UNKNOWN_MODEL) return `${responses} whose model the log does not name`;
      return counter.traffic().costUsd === null ? model : `${responses} of ${model}`;
    });
  const { couldSave, unmeasured, repeats } = tally;
  const gap = (what: string, count: number): string | false =>
    count > 0 &&
    count < couldSave.known.roundTrips + couldSave.likely.roundTrips &&
    `The ${what} saved leaves out ${plural(count, "response")} whose ${what} is unknown.`;
  const { undated, period } = tally.calendar;
  const dependsOnReads =
    tally.couldSave.likely.candidates > 0 ||
    rows.some((row) => row.overlap !== null || row.findings.some(({ kind }) => kind === "ran-serially"));
  return present([
    gap("time", unmeasured.ms),
    gap("cost", unmeasured.costUsd),
    ...(stats ? [...stats.notes, describeSkipped(stats.skipped), describeLeftOut(stats.files)] : []),
    repeats > 0 &&
      `Left out ${plural(repeats, "copy", "copies")} of responses that were already counted, because a resumed session repeats them.`,
    undated > 0 &&
      Object.keys(period).length > 0 &&
      `Left ${plural(undated, "conversation")} without a date out of ${(period.since ?? period.until) ? "the report" : "the comparison"}.`,
    withoutUsage > outputOnly &&
      `The log has no usage for ${plural(withoutUsage - outputOnly, "response")}, so tokens and cost leave them out.`,
    outputOnly > 0 &&
      `The log has only the output tokens of ${plural(outputOnly, "response")}, so input tokens and cost leave them out.`,
    unlisted > 0 &&
      `The log does not list the calls of ${plural(unlisted, "response")}. Capture message content, or execute_tool spans.`,
    unpriced.length > 0 &&
      `No price is known for ${listOf(unpriced)}, which the cost leaves out. Add prices with --prices FILE.`,
    dependsOnReads &&
      tally.guessedReads.size > 0 &&
      `These tools were assumed to be reads, from their names or their shell commands: ${listOf([...tally.guessedReads])}. If one of them writes, add --write TOOL.`,
    tally.hasLongConversations &&
      `A conversation of over ${formatCount(LIMITS.requestsInTrace)} requests, or one with too much text to hold, counts as several in means and findings.`,
  ]);
}

function requireConversations({ conversationCount, calendar }: LogTally): void {
  const { outside, undated, firstMs, lastMs } = calendar;
  if (conversationCount || !(outside + undated)) return;
  throw new InputError(
    outside
      ? `No conversation began in the time given. Those in the logs began from ${dayOf(firstMs)} to ${dayOf(lastMs)}. Change --since or --until.`
      : "The logs have no dates, so --since and --until would leave out everything. Run without them.",
  );
}

function periodSentence({ period: { since, until }, outside }: Calendar): string | false {
  const bounds = present([since && `from ${momentOf(since)}`, until && `before ${momentOf(until)}`]);
  return (
    bounds.length > 0 &&
    `Only conversations that began ${listOf(bounds)} count, which leaves out ${formatCount(outside)}.`
  );
}

function possibleSaving({ all, couldSave, hasResults }: LogTally, isTimed: boolean): LogFacts["saving"] {
  const { roundTrips, ms, costUsd } = addSaved({ ...couldSave.known }, couldSave.likely);
  const { responses, toolResponses } = all.sums;
  const isKnown = roundTrips > 0 || hasResults || (responses > 0 && !toolResponses && !all.unlisted);
  const orNone = (amount: number | null, isMeasured: boolean): number | null =>
    roundTrips ? amount && roundNoise(amount) : isKnown && isMeasured ? 0 : null;
  const share = isKnown ? roundNoise(roundTrips / responses) : null;
  return { roundTrips, share, ms: orNone(ms, isTimed), costUsd: orNone(costUsd, all.costUsd !== null) };
}

function overlapOf({ models }: LogTally): number | null {
  const total = (metric: Metric): number =>
    [...models.values()].reduce((sum, { arm }) => known(arm.sample(metric)).reduce((a, b) => a + b, sum), 0);
  const possibleMs = total("possibleMs");
  return possibleMs ? roundNoise(Math.min(1, Math.max(0, total("savedMs") / possibleMs))) : null;
}

/** `stats` is unset for traffic that came from no file. */
export function summariseLogs(tally: LogTally, stats?: ReadStats): Report<"logs"> {
  requireConversations(tally);
  const habits = tally.habits.list();
  const entries = [...tally.models]
    .map(([model, { arm, counter, places }]) => ({ arm, places, traffic: { model, ...counter.traffic() } }))
    .sort((a, b) => b.traffic.responses - a.traffic.responses)
    .map(({ arm, places, traffic }) => {
      const row = rowOf(arm);
      const findings = row.findings.map((finding) => ({ ...finding, place: places.get(finding.kind) }));
      // A conversation that ended badly still shows how its model batches.
      return { arm, traffic, row: { ...row, findings, toolsPerResponse: traffic.toolsPerResponse } };
    });
  const rows = entries.map(({ row }) => row);
  const { costUsd } = tally.all.traffic();
  const isTimed = rows.some((row) => row.wallMs);
  const provenance = [
    stats && `Read from ${plural(stats.files.read, "log")} (${listOf([...stats.formats])}).`,
    periodSentence(tally.calendar),
    isTimed ? "Tokens and times are as logged." : "Tokens are as logged; times are unknown.",
    costUsd !== null && `Cost is at the prices of ${PRICES_AS_OF}, or those given.`,
  ];
  const summary: LogSummary = {
    format: FORMAT,
    source: "log",
    clock: null,
    seed: null,
    provenance: present(provenance).join(" "),
    estimatedTokens: false,
    saving: possibleSaving(tally, isTimed),
    savingMethod: SAVING_METHOD,
    habits: habits.slice(0, LISTED_HABITS),
    advice: adviceFor(habits),
    overlap: overlapOf(tally),
    split: tally.calendar.split(),
    totals: tally.all.totals(),
    costUsd,
    isCostPartial: tally.all.withoutUsage + tally.all.unpriced > 0,
    batchSizes: [...tally.batchSizes].sort(([a], [b]) => a - b).map(([size, responses]) => ({ size, responses })),
    results: rows,
    models: entries.map(({ traffic }) => traffic),
    conversationCount: tally.conversationCount,
    conversations: tally.conversations.list(),
    candidates: tally.candidates.list(),
    couldSave: Object.fromEntries(
      Object.entries(tally.couldSave).map(([key, sum]) => [
        key,
        { ...sum, costUsd: sum.costUsd && roundNoise(sum.costUsd) },
      ]),
    ) as LogFacts["couldSave"],
    trend: tally.calendar.trend(),
    files: stats?.files ?? { read: 0, passedOver: 0, leftOut: [] },
    skipped: stats?.skipped ?? { count: 0, first: [] },
    savings: [],
    rankings: [],
    notes: notesOn(tally, stats, rows),
  };
  return { kind: "logs", summary, drawings: entries.map(drawingOf), excerpts: tally.excerpts() };
}
