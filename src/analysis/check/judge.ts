import { habitApplies, type RequestForm, rawArgumentsApply } from "../../api/habits.js";
import { distinctListOf, listOf } from "../../base/format.js";
import { present } from "../../base/lists.js";
import type { Scenario } from "../../scenario/schema.js";
import { mainConversationsOf } from "../../trace/conversations.js";
import { mostAtOnce } from "../../trace/intervals.js";
import type { Card } from "../../trace/run.js";
import {
  didRun,
  type Failure,
  failureOf,
  hasTimedOut,
  isRunning,
  type ModelRequest,
  type ToolCall,
  type Trace,
} from "../../trace/trace.js";
import { advised, codeFix, codingAgentIn, notYourLoop } from "../findings/advice.js";
import { FINDING_KINDS, type FindingKind } from "../findings/kinds.js";
import type { Verdict } from "../gate/sequential.js";
import { drawingOf, type Report } from "../report.js";
import type { Row } from "../row.js";
import { entriesOf, summaryOf } from "../summarise.js";
import type { Tally } from "../tally.js";
import { analyseTrial, type TrialAnalysis } from "../trial/index.js";
import { sentencesOf } from "../trial/score.js";
import { CONFINED_KINDS, COSTS, PROBES, type Probe } from "./probes.js";
import type { ProbeFinding, ProbeResult } from "./result.js";

/** Turns the gate's analysis of a probe's trial into a line of the report card. */

/** A busy machine can cause these, so they count only if a second trial has one too. */
const TIMED_KINDS: readonly FindingKind[] = ["ran-serially", "partly-serial", "dead-time"];

export const INTERRUPTED = "The check was interrupted.";

const UNFINISHED = {
  cost: "The task is not finished.",
  fix: "Send a result for each call, go on until the model answers with no calls, and then exit with status 0.",
};

const GAVE_UP = {
  cost: "The task is lost or done wrongly whenever a tool or the model takes this long.",
  fix: "The agent stopped waiting for a tool or a response. If it has a timeout, raise that. A probe's waits last at most a few seconds.",
};

const TRUNCATED = {
  cost: "A large batch of calls is cut off, and the task is not finished.",
  fix: "Raise the limit on output tokens in the agent's requests, such as max_tokens. A few thousand is enough for every probe.",
};

const IF_SLOW = "If the agent is only slow, raise --agent-timeout.";

const callsIn = ({ requests }: Trace): ToolCall[] => requests.flatMap(({ calls }) => calls);
const loopFailure = (message: string): Failure => ({ kind: "agent", message });
const didStart = ({ startMs }: ToolCall): boolean => startMs !== null;

/** Whether abreast stopped the agent, because it hung, looped or printed too much. */
export const wasStopped = ({ failure }: Trace): boolean => failure?.stoppedFor !== undefined;

/** Whether the agent timed out, or failed while a tool or a response was on its way, as it would if a timeout threw. */
function stoppedWaiting(trace: Trace): boolean {
  const isOnItsWay = ({ endMs, calls }: ModelRequest): boolean => endMs === null || calls.some(isRunning);
  return hasTimedOut(trace) || (trace.failure !== null && trace.requests.some(isOnItsWay));
}

function probeFindingsOf(probe: Probe, { findings, trace }: TrialAnalysis): ProbeFinding[] {
  return findings.flatMap((finding) => {
    const { kind, costMs = null } = finding;
    const { layer } = FINDING_KINDS[kind];
    const counts = layer === "loop" && (!CONFINED_KINDS.includes(kind) || probe.finds?.includes(kind));
    return counts ? [{ ...advised(finding, trace), costMs }] : [];
  });
}

/** After a response that was cut off, a loop may end in any way, or ask again with a history that the API takes. */
function cutOffFailure(trace: Trace): Failure | null {
  const cut = trace.requests.find(({ stop }) => stop === "truncated");
  const call = cut?.calls.at(-1);
  if (call && didStart(call))
    return loopFailure(`The response was cut off inside a call to ${call.name}, and the loop ran that call.`);
  const rejected = trace.requests.find(({ stop }) => stop === "rejected");
  if (rejected) return failureOf(rejected);
  return cut && !wasStopped(trace) ? null : trace.failure;
}

/** A gate lets a loop answer a call with an error. In a probe, every call that is not meant to fail must run. */
function unrunFailure({ calls }: Scenario, trace: Trace): Failure | null {
  const ran = new Set(callsIn(trace).flatMap((call) => (didStart(call) ? call.expected : [])));
  const unrun = calls.filter(({ id, may_fail }) => !may_fail && !ran.has(id));
  const names = distinctListOf(unrun.map(({ tool }) => tool));
  return unrun.length ? loopFailure(`The loop never ran a call to ${names} that the model had asked for.`) : null;
}

function failureIn(scenario: Scenario, { trace, mistake }: TrialAnalysis, hasFindings: boolean): Failure | null {
  if (scenario.mock?.cut_off) return cutOffFailure(trace);
  if (trace.failure || hasFindings) return trace.failure;
  if (!callsIn(trace).some(didStart)) return null;
  return (
    unrunFailure(scenario, trace) ?? (mistake ? loopFailure(`The run was not correct: ${sentencesOf(mistake)}`) : null)
  );
}

/** What the mock did wrong on purpose, which an agent's own error seldom says. */
function mistakeOfModel({ mock, calls }: Scenario): string | undefined {
  if (mock?.unknown_tool) return `The model called ${mock.unknown_tool}, a tool that was not on offer.`;
  const bad = calls.find(({ may_fail, raw_input, fails }) => may_fail && (raw_input || fails));
  return bad && `The model called ${bad.tool} with the bad arguments ${bad.raw_input ?? JSON.stringify(bad.input)}.`;
}

function lineOf({ name, group }: Probe, { description = "" }: Scenario): ProbeResult {
  return { name, group, status: "passed", description, findings: [] };
}

export function skipped(probe: Probe, scenario: Scenario, reason: string): ProbeResult {
  return { ...lineOf(probe, scenario), status: "skipped", reason };
}

/** `knowsLimit` says that the scenario's `max_concurrency` is the agent's own. */
export function judgeProbe(probe: Probe, scenario: Scenario, trace: Trace, knowsLimit: boolean): ProbeResult {
  const skip = (reason: string): ProbeResult => skipped(probe, scenario, reason);
  const unmet = whyNotMet(probe, scenario, trace) ?? whyAskedAgain(probe, trace);
  if (unmet) return skip(unmet);

  const analysis = analyseTrial(trace, "agent", scenario);
  const all = probeFindingsOf(probe, analysis);
  const findings = all.filter(({ kind }) => knowsLimit || kind !== "over-limit");
  const failure = failureIn(scenario, analysis, findings.length > 0);
  const line = lineOf(probe, scenario);
  if (findings.length || failure)
    return {
      ...line,
      status: "failed",
      findings,
      failure: failure?.message && present([probe.hasBadCall && mistakeOfModel(scenario), failure.message]).join(" "),
      stoppedFor: failure?.stoppedFor,
      ...probeAdviceFor(findings, probe, trace),
    };
  if (all.length) return skip(unsignedLimit(scenario.max_concurrency ?? 0));
  if (probe.watchesTools && !callsIn(trace).some(didStart)) return skip(RAN_OWN_TOOLS);
  // A small pool passes, so the card says what was seen.
  const [most, asked] = [mostAtOnce(callsIn(trace).filter(didRun)), scenario.calls.length];
  return probe.overlapsAll && most < asked
    ? { ...line, description: `Runs ${most} of ${asked} reads at the same time` }
    : line;
}

function probeAdviceFor(
  findings: ProbeFinding[],
  { name, advice }: Probe,
  trace: Trace,
): { cost: string; fix: string } {
  if (trace.failure?.kind === "truncated" && name !== "cut-off") return TRUNCATED;
  const joined = (texts: (string | false | undefined)[]): string => [...new Set(present(texts))].join(" ");
  const fix = joined(findings.map((finding) => finding.fix));
  const unexplained = !wasStopped(trace) && stoppedWaiting(trace) ? GAVE_UP : UNFINISHED;
  const usual =
    advice ?? (findings.length ? { cost: joined(findings.map(({ kind }) => COSTS[kind])), fix } : unexplained);
  const agent = codingAgentIn(trace);
  if (agent) return { ...usual, fix: fix || notYourLoop(agent) };
  const hasHung = trace.failure?.stoppedFor === "hang";
  return { ...usual, fix: joined([usual.fix, name === "unknown-tool" && codeFix(name, trace), hasHung && IF_SLOW]) };
}

export function needsSecondTrial({ status, findings, failure }: ProbeResult): boolean {
  return status === "failed" && !failure && findings.every(({ kind }) => TIMED_KINDS.includes(kind));
}

/** One fault can fail many probes. Each of those is pointed to the probe that shows the fault most plainly. */
export function withSharedCauses(results: readonly ProbeResult[]): ProbeResult[] {
  // The first probe has a longer timeout than the others, and a hang is the same fault in both.
  const causeOf = ({ findings, failure, stoppedFor }: ProbeResult): string | undefined =>
    findings[0]?.kind ?? (stoppedFor === "hang" ? stoppedFor : failure);
  const isPlainest = ({ name, findings: [finding] }: ProbeResult): boolean => {
    const { finds, isBasic } = PROBES.find((probe) => probe.name === name) ?? {};
    return Boolean(finding ? finds?.includes(finding.kind) : isBasic);
  };
  const leads = results.filter((result) => result.status === "failed" && isPlainest(result));
  const explained = new Set(leads.map(causeOf));
  return results.map((result) => {
    const isExplained = result.status === "failed" && result.findings.every(({ kind }) => explained.has(kind));
    const lead = isExplained && leads.find((other) => causeOf(other) === causeOf(result));
    return lead && lead !== result ? { ...result, cost: lead.cost, fix: lead.fix, sameAs: lead.name } : result;
  });
}

export function verdictOf(checks: ProbeResult[], isStopped: boolean): Verdict {
  if (checks.some(({ counts }) => counts)) return "regressed";
  return isStopped || checks.every(({ status }) => status === "skipped") ? "inconclusive" : "passed";
}

const RAN_OWN_TOOLS = "The agent ran its own tools, which abreast cannot watch. Have it call ABREAST_TOOLS_URL.";

function unsignedLimit(limit: number): string {
  return `The agent showed no sign of reading ABREAST_MAX_CONCURRENCY, which was ${limit}. If it has a limit of its own, give --max-concurrency.`;
}

/** Says why the scenario's oddity cannot reach an agent that makes its requests as in this trace. */
export function whyNotApplicable({ mock, calls }: Scenario, { requests }: Trace): string | undefined {
  const forms = requests.flatMap(({ form }) => form ?? []);
  const applies = (form: RequestForm): boolean =>
    (!mock?.habit || habitApplies(mock.habit, form)) &&
    calls.every(({ raw_input: text }) => text === undefined || rawArgumentsApply(text, form));
  const [form] = forms;
  if (!form || forms.some(applies)) return undefined;
  return applies({ ...form, stream: true })
    ? "This happens only in a stream, and the agent does not stream."
    : `This does not happen on the agent's API (${form.api}).`;
}

/** Says why the agent never met what the probe is about. */
function whyNotMet(probe: Probe, scenario: Scenario, trace: Trace): string | undefined {
  const { calls, max_concurrency: limit = 0 } = scenario;
  const main = mainConversationsOf(trace);
  const missing = [...new Set(calls.map(({ tool }) => tool))].filter(
    (tool) => main.length > 0 && main.every(({ missingTools }) => missingTools?.includes(tool)),
  );
  if (missing.length)
    return `The agent did not offer ${listOf(missing)}. Offer every tool that ABREAST_TOOLS_URL lists.`;

  const needsBatch =
    calls.filter(({ after }) => !after.length).length > 1 && !probe.finds?.includes("parallel-disabled");
  const withCalls = trace.requests.filter((request) => request.calls.length);
  if (needsBatch && withCalls.length && withCalls.every(({ parallelOff }) => parallelOff))
    return "The agent turns parallel tool use off, so it never got several calls at once.";
  const { habit, cut_off, unknown_tool } = scenario.mock ?? {};
  const isAboutMessages =
    habit ||
    cut_off ||
    unknown_tool ||
    probe.name === "image-result" ||
    calls.some((call) => call.raw_input !== undefined);
  if (isAboutMessages && withCalls.some(({ form }) => form?.inScript))
    return "The agent's calls come from a script, so it never meets this case.";
  if (probe.finds?.includes("over-limit") && limit >= calls.length)
    return `The probe's ${calls.length} calls cannot exceed a limit of ${limit}.`;
  return whyNotApplicable(scenario, trace);
}

/** A loop may throw a bad response away and ask again. A real model would then do better, but the mock repeats itself. */
function whyAskedAgain(probe: Probe, trace: Trace): string | undefined {
  const starts = mainConversationsOf(trace).filter(({ steps }) => steps.length === 1 && steps[0]?.request.calls.length);
  return probe.hasBadCall && starts.length > 1
    ? "The agent answered the bad call by asking again, which is reasonable, but the mock always makes the same call."
    : undefined;
}

/** A probe's row has only the findings that count in that probe. */
function rowFor(row: Row, checks: ProbeResult[]): Row {
  const { findings = [] } = checks.find(({ name }) => name === row.scenario) ?? {};
  return { ...row, findings: row.findings.filter(({ kind }) => findings.some((each) => each.kind === kind)) };
}

/** The report of `check --agent`, whether it has just run or was saved. */
export function summariseCheck(tally: Tally, { strict, stopped, ...card }: Card): Report<"check"> {
  const checks = card.checks as ProbeResult[];
  const entries = entriesOf(tally)
    .filter(({ arm }) => arm.length > 0)
    .map(({ arm, row }) => ({ arm, row: rowFor(row, checks) }));
  const verdict = verdictOf(checks, Boolean(stopped));
  return {
    kind: "check",
    summary: { verdict, strict, checks, ...summaryOf(tally.header, entries), notes: [], stopped },
    drawings: entries.map(drawingOf),
  };
}
