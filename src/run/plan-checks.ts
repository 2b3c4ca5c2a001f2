import { roundNoise } from "../analysis/statistics.js";
import { headerDifferences, type SavedRun } from "../analysis/tally.js";
import { requirePeer } from "../api/clients.js";
import { APIS, WIRES } from "../api/index.js";
import { priceList } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { formatCount, formatUsd, listOf, plural } from "../base/format.js";
import { canonical } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { groupBy } from "../base/lists.js";
import { type Budget, DEFAULT_MAX_COST, DEFAULT_REQUEST_CAP, unpricedAdvice } from "../budget/budget.js";
import { LOOPBACK } from "../gateway/server.js";
import { checkOneKey } from "../gateway/upstream.js";
import { type Replay, recordedIndex, replayableArmKinds } from "../measure/loop/replay.js";
import { WAIT_TOOL } from "../measure/loop/running-calls.js";
import { refuseRealWrites } from "../scenario/real-writes.js";
import { type Setup, setupName, usesRealTools, usesServers } from "../scenario/setup.js";
import { armKindsFor, cannotRunReference, type RunHeader } from "../trace/run.js";
import { absentFunction } from "../trace/run-file.js";
import { type ArmKind, liveStrategiesFor, REFERENCE, styleOf } from "../trace/strategies.js";
import type { MeasureCommand } from "./options.js";

function checkStyle(setup: Setup, strategy: ArmKind): void {
  const [style, { api, scenario }] = [styleOf(strategy), setup];
  if (!style) return;
  const { hasStyle } = WIRES[api].client;
  if (!hasStyle)
    throw new InputError(
      `The API ${api} has no ${strategy} calls. Choose a model of ${APIS.filter((each) => WIRES[each].client.hasStyle).join(" or ")}.`,
    );
  if (!hasStyle(style, scenario.model))
    throw new InputError(`${scenario.model} cannot make ${strategy} calls. Choose a newer model with --model.`);
  if (style === "async" && scenario.tools.some(({ name }) => name === WAIT_TOOL))
    throw new InputError(
      `${setupName(setup)} has a tool named ${WAIT_TOOL}, and ${strategy} calls need that name. Rename it.`,
    );
}

function checkFeasible({ setups, trials, shard, gate, runners }: RunHeader, options: MeasureCommand): void {
  for (const strategy of runners.filter(styleOf)) for (const setup of setups) checkStyle(setup, strategy);
  const real = setups.find(usesRealTools);
  if (real && options.clock === "virtual")
    throw new InputError(
      `${setupName(real)} has ${usesServers(real) ? "an MCP server" : 'a tool with "run"'}, which needs the real clock. Remove --clock.`,
    );
  if (setups.some(({ scenario }) => scenario.tools.some((tool) => tool.run === absentFunction))) absentFunction();
  const total = trials * setups.length;
  if (total > LIMITS.trials) {
    const limit = formatCount(LIMITS.trials);
    throw new InputError(`${formatCount(total)} trials in all are over the limit of ${limit}. Lower --trials.`);
  }
  const [units, noun] = gate ? [setups.length, "scenarios, models and variants"] : [total, "trials"];
  if (shard && shard.count > units)
    throw new InputError(`--shard makes ${shard.count} shards of ${units} ${noun}. Use at most ${units}.`);
}

function checkReference(header: RunHeader): void {
  const needsIt = ({ scenario }: Setup): boolean =>
    header.gate ? Boolean(scenario.gate?.speedup) : header.runners.length === 1;
  const setup = header.setups.find((each) => needsIt(each) && cannotRunReference(header, each));
  if (!setup) return;
  throw new InputError(
    `${setupName(setup)} cannot run ${REFERENCE}, because its API has no switch that turns parallel calls off. ` +
      (header.gate ? "Remove its speedup rule, or gate it against the mock." : "Choose another --strategy."),
  );
}

/** Models that share a provider's variable share its key, which only one remote server may get. */
function checkServers({ setups, baseUrl }: RunHeader): void {
  for (const group of groupBy(setups, ({ api }) => WIRES[api].provider)) {
    const hosts = new Set(group.map((setup) => URL.parse(setup.baseUrl ?? baseUrl ?? "")?.host ?? "its usual address"));
    const remote = [...hosts].filter((host) => !LOOPBACK.test(host));
    if (remote.length > 1)
      throw new InputError(
        `The key of ${WIRES[group[0].api].provider.name} would go to both ${listOf(remote)}. Run each model by itself with its own key, and then use "abreast compare".`,
      );
  }
}

function checkPeer({ api, scenario }: Setup): void {
  const { peer } = WIRES[api].client;
  if (peer) requirePeer(peer, `The ${api} API of ${scenario.model}`);
}

function checkReplayable(recording: Replay, header: RunHeader): void {
  const { file, header: recorded } = recording;
  for (const setup of header.setups) recordedIndex(setup, recording);
  const missing = header.runners.find((kind) => !replayableArmKinds(recording).includes(kind));
  if (missing)
    throw new InputError(`${file} holds no conversation for ${missing}. Leave it out, or record it with --live.`);
  if (!header.gate && header.trials > recorded.trials)
    throw new InputError(`--trials is ${header.trials}, but ${file} holds ${recorded.trials}. Lower --trials.`);
}

function checkResumable(file: string, before: RunHeader, now: RunHeader): void {
  // A run may grow, unless it is a gate or a shard, whose trials depend on its size.
  const canGrow = !now.gate && !now.shard && now.trials >= before.trials;
  const kept = { ...now, trials: before.trials, setups: now.setups.slice(0, before.setups.length) };
  const differences = headerDifferences(before, canGrow ? kept : now);
  const shards = [before, now].map(({ shard }) => (shard ? `${shard.index}/${shard.count}` : "none"));
  if (shards[0] !== shards[1]) differences.push(`--shard: ${shards.join(" → ")}`);
  if (!differences.length) return;
  throw new InputError(
    `${file} was run with other settings:\n  ${differences.join("\n  ")}\nResume it with the same ones, to which you may add, or start a new run.`,
  );
}

function checkWrites(header: RunHeader, { agent, live }: MeasureCommand): void {
  const runs = header.setups.map((setup) => {
    const kinds = armKindsFor(header, setup);
    const liveKinds = live && !agent ? liveStrategiesFor(kinds) : [];
    return { ...setup, times: header.trials * new Set([...kinds, ...liveKinds]).size };
  });
  refuseRealWrites(runs, { isAgent: Boolean(agent), isLive: live });
}

/** Throws, before anything runs, if the run could not be carried out or would make writes that were not allowed. */
export function checkPlan(
  header: RunHeader,
  options: MeasureCommand,
  resumed: (SavedRun & { file: string }) | undefined,
  recording: Replay | undefined,
): void {
  if (resumed) checkResumable(resumed.file, resumed.tally.header, header);
  checkFeasible(header, options);
  checkReference(header);
  if (recording) checkReplayable(recording, header);
  else if (!options.agent) for (const setup of header.setups) checkPeer(setup);
  if (options.live && header.baseUrl && !options.agent)
    checkOneKey(header.setups.flatMap(({ api, baseUrl }) => (baseUrl ? [] : WIRES[api].provider)));
  if (options.live) checkServers(header);
  checkBudget(header, resumed);
  if (!options.allowWrites) checkWrites(header, options);
}

/** Throws if a live run's budget could not be enforced, or would be spent without finishing a trial. */
function checkBudget({ budget, setups, prices, agent }: RunHeader, resumed: SavedRun | undefined): void {
  if (!budget) return;
  const priceOf = priceList(prices);
  // An agent chooses its own models, so its prices are checked as its requests come.
  const unpriced = agent ? undefined : setups.find(({ scenario }) => !priceOf(scenario.model));
  if (unpriced && budget.maxCost !== undefined) throw new InputError(unpricedAdvice(unpriced.scenario.model));
  if (!resumed) return;

  const { tally } = resumed;
  for (const arm of setups.flatMap((_, setup) => tally.armsOf(setup))) {
    const requests = [...arm.kept.values()].flatMap((trace) => trace.requests);
    for (const { costUsd, model = arm.name.model, servedModel } of requests) {
      if (costUsd && !priceOf(model, servedModel))
        throw new InputError(`This run had a price for ${model}, and now has none. Give it again with --prices.`);
    }
  }

  const { maxCost = DEFAULT_MAX_COST, requestCap = DEFAULT_REQUEST_CAP } = budget;
  const tooSmall = tally.header.budget?.tooSmall;
  const tooSmallError = (amount: string, flag: string): InputError =>
    new InputError(`One trial of this run needs more than ${amount}, so none would finish. Give a higher ${flag}.`);
  if (tooSmall?.maxCost && maxCost <= tooSmall.maxCost) throw tooSmallError(formatUsd(tooSmall.maxCost), "--max-cost");
  if (tooSmall?.requestCap && requestCap <= tooSmall.requestCap && canonical(prices) === canonical(tally.header.prices))
    throw tooSmallError(plural(tooSmall.requestCap, "request"), "--request-cap");
}

/** The amount for a report. It is `null` if some request had no price. */
export function spentUsd({ spent }: Budget): number | null {
  return spent.unpriced ? null : roundNoise(spent.usd);
}
