import { resolve } from "node:path";
import { max } from "d3-array";
import { checkSameSource, matchBaseline } from "../analysis/gate/baseline.js";
import { testSettings } from "../analysis/gate/sequential.js";
import { baselineScores, suiteGateTrials } from "../analysis/suite/gate.js";
import { readSaved, readUnsettled, type SavedRun } from "../analysis/tally.js";
import { ownPrices } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { digest } from "../base/json.js";
import { present } from "../base/lists.js";
import { DEFAULT_SEED } from "../base/random.js";
import type { AgentCommand } from "../measure/agent/launchers.js";
import { strategyHint } from "../measure/loop/hint.js";
import { isLocalModel } from "../measure/loop/live-model.js";
import { type Replay, readReplay, replayableArmKinds } from "../measure/loop/replay.js";
import { type Setup, setupName, usesRealTools, usesServers } from "../scenario/setup.js";
import { type ClockKind, FORMAT, isFree, originOf, type RunHeader } from "../trace/run.js";
import {
  type ArmKind,
  DEFAULT_STRATEGIES,
  mainArmKind,
  REFERENCE,
  STRATEGY_NAMES,
  styleOf,
} from "../trace/strategies.js";
import { agentCommandOf, optionsForEach } from "./agents.js";
import { checkOptions, type MeasureCommand } from "./options.js";
import { checkPlan } from "./plan-checks.js";
import { chooseSetups, loadChosen } from "./setups.js";
import { chooseTasks, suiteOf } from "./suite.js";

const DEFAULT_TRIALS = { virtual: 20, live: 5, real: 3 };
const DEFAULT_CONCURRENCY = 4;
const STEADY_TRIALS = 3;

/** Everything that a run or a gate will do. Later steps read the plan, and not the options. */
export interface Plan {
  header: RunHeader;
  /** Whose loop is measured. An agent has a command for each scenario's name. */
  subject:
    | { kind: "loop" }
    | { kind: "agent"; allowWrites?: boolean; keepsText?: boolean; commands: Map<string, AgentCommand> };
  /** Where the model's responses come from. */
  model: { kind: "mock" } | { kind: "live"; client?: object } | { kind: "replay"; recording: Replay };
  concurrency: number;
  /** The files that were read, which no output may replace. */
  inputs: unknown[];
  outputs: string[];
  /** Notes on what is left out, such as files in scenario folders. */
  notes: string[];
  resumed?: SavedRun & { file: string };
}

function chooseArmKinds(
  { command, agent, live, strategies = [] }: MeasureCommand,
  setups: Setup[],
  usual: readonly ArmKind[],
): ArmKind[] {
  const timed = command === "gate" ? setups.find(({ scenario }) => scenario.gate?.speedup) : undefined;
  if (agent && live && timed)
    throw new InputError(
      `${setupName(timed)} has a speedup rule, and a live agent has no serial run. Remove the rule, or --live.`,
    );
  if (agent) return !live && (!strategies.length || strategies.includes(REFERENCE)) ? [REFERENCE, "agent"] : ["agent"];
  if (command === "gate") {
    // A server's calls must also be timed alone. batched does that on the same responses, so it costs no tokens.
    const others: ArmKind[] = timed ? [REFERENCE] : setups.some(usesServers) ? ["batched"] : [];
    return [...others, mainArmKind(STRATEGY_NAMES)];
  }
  return strategies.length ? STRATEGY_NAMES.filter((name) => strategies.includes(name)) : [...usual];
}

function skippingFor(clock: ClockKind | undefined, resumed: RunHeader | undefined): RunHeader["skipping"] {
  if (clock) return clock === "virtual" ? "unguarded" : undefined;
  return resumed ? resumed.skipping : "guarded";
}

function builtInLoopNotes(setups: Setup[]): string[] {
  const notes = setups.flatMap(({ scenario: { name, conversations, recorded, calls } }) => [
    conversations &&
      `The built-in loop played only one user turn of ${name}${recorded ? ", with the prompt in the file and not the app's" : ""}. To play all its conversations, add --agent.`,
    calls.some(({ result }) => result) &&
      `${name} keeps no results or descriptions of tools, so the model got placeholders. To keep them, record with --text.`,
  ]);
  return [...new Set(present(notes))];
}

function gateTrials(setups: Setup[], isSuite: boolean): number {
  const usual = isSuite
    ? suiteGateTrials(new Set(setups.map(({ scenario }) => scenario.name)).size)
    : testSettings().maxTrials;
  return max(setups, ({ scenario }) => scenario.gate?.max_trials ?? usual) ?? usual;
}

/** The set-ups that a run file has keep their numbers, and any new ones come after them. */
function inResumedOrder(setups: Setup[], stored: Setup[]): Setup[] {
  const places = new Map(stored.map((setup, index) => [setupName(setup), index]));
  const placeOf = (setup: Setup): number => places.get(setupName(setup)) ?? stored.length;
  return setups.toSorted((a, b) => placeOf(a) - placeOf(b));
}

/** Makes and checks the plan. An option that is not given comes from the run that is resumed or replayed, if any. */
export async function makePlan(given: MeasureCommand): Promise<Plan> {
  const notes: string[] = [];
  const loaded = await loadChosen(given, notes);
  const each = optionsForEach(
    given,
    loaded.map(({ scenario }) => scenario),
  );
  const [options = given] = each;
  for (const own of new Set([options, ...each])) checkOptions(own);
  const { resume, agent, live, client, systems = [] } = options;
  const isGate = options.command === "gate";
  const outputs = (options.out ?? []).filter((path) => !resume || resolve(path) !== resolve(resume));
  const resumed = resume ? { ...(await readUnsettled([resume])), file: resume } : undefined;
  const recording = options.replay ? await readReplay(options.replay) : undefined;
  const baseline = options.baseline ? (await readSaved([options.baseline])).tally : undefined;
  const before = resumed?.tally.header;
  const earlier = before ?? recording?.header;
  if (earlier?.hidesText && !loaded.length)
    throw new InputError(`${resume ?? options.replay} holds none of the app's text, so name its scenario too.`);
  const seed = options.seed ?? earlier?.seed ?? baseline?.header.seed ?? DEFAULT_SEED;
  const chosen = chooseSetups(options, chooseTasks(loaded, options, seed), earlier?.setups);
  const setups = before ? inResumedOrder(chosen, before.setups) : chosen;
  const suite =
    loaded.length && (!before || before.suite)
      ? suiteOf(loaded, setups, options)
      : earlier?.suite && {
          ...earlier.suite,
          dropsArms: (live && !options.full && earlier.suite.dropsArms) || undefined,
        };
  // The tasks of a suite are its repetitions.
  const isCheap = suite && (live || loaded.some((each) => each.suite?.hasTasks));
  const files = new Set(loaded.flatMap(({ file, systemFiles }) => [file, ...systemFiles]));
  const ownOptions = new Map(loaded.map(({ scenario }, index) => [scenario.name, each[index]]));
  const commands = new Map(
    setups.map(({ scenario: { name } }) => [name, agentCommandOf(ownOptions.get(name) ?? options)]),
  );
  const runsUserCode = Boolean(agent) || setups.some(usesRealTools);
  const clock = runsUserCode ? "real" : (options.clock ?? before?.clock ?? "virtual");
  const usualArmKinds =
    before?.runners ??
    (recording ? replayableArmKinds(recording) : isCheap ? [mainArmKind(STRATEGY_NAMES)] : DEFAULT_STRATEGIES);
  const maxCost = options.maxCost ?? before?.budget?.maxCost;
  const requestCap = options.requestCap ?? before?.budget?.requestCap;
  const header: RunHeader = {
    abreast: "run",
    format: FORMAT,
    startedAt: new Date().toISOString(),
    source: live ? "live" : recording ? "replay" : "mock",
    recordedFrom: recording && (originOf(recording.header) as RunHeader["recordedFrom"]),
    clock,
    skipping: agent && !live ? skippingFor(options.clock, before) : undefined,
    seed,
    trials: isGate
      ? gateTrials(setups, Boolean(suite))
      : (options.trials ?? earlier?.trials ?? (isCheap ? 1 : DEFAULT_TRIALS[live ? "live" : clock])),
    runners: chooseArmKinds(options, setups, usualArmKinds),
    // A run file must never decide where a key is sent or which command is run.
    baseUrl: options.baseUrl?.replace(/\/+$/, ""),
    agent: agent && digest(agent + (options.trigger ?? "")),
    hidesText:
      (before
        ? before.hidesText
        : Boolean(agent) && !options.text && setups.some(({ scenario }) => scenario.recorded)) || undefined,
    shard: options.shard ?? before?.shard,
    prices: options.prices ? ownPrices(options.prices) : before?.prices,
    budget: live ? { maxCost, requestCap } : undefined,
    suite,
    setups,
  };
  if (isGate && suite) {
    if (baseline) checkSameSource(header, baseline, options.baseline ?? "");
    header.gate = {
      scores: baseline ? baselineScores(header, baseline, options.baseline ?? "") : before?.gate?.scores,
    };
  } else if (isGate) {
    const baselines = baseline ? matchBaseline(header, baseline, options.baseline ?? "") : before?.gate?.baselines;
    header.gate = { baselines, steadyTrials: agent && !live ? STEADY_TRIALS : undefined };
  }
  checkPlan(header, options, resumed, recording);
  const [only] =
    setups.length === 1 && !isGate && !live && !runsUserCode && !header.runners.some(styleOf) ? setups : [];
  header.hint = only && (await strategyHint(only.scenario));
  // Trials of agents, real tools and local models would compete for the machine. The first two may also share state.
  const sharesMachine = runsUserCode || setups.some((setup) => isLocalModel(header, setup));
  const usualConcurrency = sharesMachine ? 1 : DEFAULT_CONCURRENCY;
  const systemFiles = systems.flatMap((text) => [text, ...text.split("+")]);
  return {
    header,
    subject: agent
      ? { kind: "agent", allowWrites: options.allowWrites, keepsText: options.text, commands }
      : { kind: "loop" },
    model: live ? { kind: "live", client } : recording ? { kind: "replay", recording } : { kind: "mock" },
    concurrency: isFree(header) ? 1 : (options.concurrency ?? usualConcurrency),
    inputs: [...files, ...systemFiles, options.replay, options.baseline, options.prices],
    outputs,
    notes: agent ? notes : [...notes, ...builtInLoopNotes(setups)],
    resumed,
  };
}
