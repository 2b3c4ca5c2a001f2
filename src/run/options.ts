import { APIS } from "../api/index.js";
import type { Prices } from "../api/prices.js";
import { InputError } from "../base/errors.js";
import { listOf, quote } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import { present } from "../base/lists.js";
import type { Secrets } from "../base/secrets.js";
import { type MatrixOptions, modelChoices, type ScenarioSource } from "../scenario/load.js";
import type { ScenarioInput } from "../scenario/schema.js";
import type { Connector } from "../scenario/servers.js";
import type { ClockKind, Shard } from "../trace/run.js";
import { REFERENCE, STRATEGY_NAMES, type StrategyName } from "../trace/strategies.js";

export interface RunProgress {
  done: number;
  /** For a gate, this is the most trials that it could need. */
  total: number;
  /** For a live run. */
  spentUsd?: number;
}

/** How the caller follows a run, and stops it. */
export interface RunListeners {
  /** Stops the run, which then reports on the trials that have finished. */
  signal?: AbortSignal;
  /** Gets a description of what a live run will do, with its estimated cost. */
  onPlan?: (plan: string) => void;
  /** Gets text to show but not to save: a failed agent's stderr, a real tool's error, or a warning of a stall. */
  onNotice?: (text: string) => void;
  onProgress?: (progress: RunProgress) => void;
}

/** The options that `run` and `gate` share. Each matches the flag of the same name. */
export interface MeasureOptions extends MatrixOptions, RunListeners {
  scenarios?: ScenarioSource[];
  /** Of a suite, runs only the tasks that have one of these tags, and only a sample of this many. */
  tags?: string[];
  sample?: number;
  seed?: number;
  /** An agent's waits for the mock are skipped in all trials but one. "real" skips in none, and "virtual" in all. */
  clock?: ClockKind;
  /** Calls the real model. Nothing else can spend money. */
  live?: boolean;
  /** The API's base URL, in the form that its SDK takes. */
  baseUrl?: string;
  /** A ready-made SDK client for `live`, such as one for Bedrock, Vertex or Foundry. */
  client?: object;
  /** A run file whose responses are replayed. */
  replay?: string;
  /** A run file to finish. */
  resume?: string;
  /** A shell command that starts your agent. Default: the scenario's `agent`. */
  agent?: string;
  /** For an agent that is a server: a URL that answers once it has started. */
  ready?: string;
  /** For an agent that is a server: a shell command that gives it the task, once in each trial. */
  trigger?: string;
  /** A shell command that restores the agent's test data before each run. */
  reset?: string;
  /** `false` starts the agent without abreast's preload. */
  preload?: boolean;
  /** Lets every output hold a recorded app's prompts and inputs, and lets findings quote its results. */
  text?: boolean;
  /** How long the agent may go without a model request. */
  agentTimeoutMs?: number;
  /** Lets writes really run: tools that have `run`, and an app's own. */
  allowWrites?: boolean;
  /** How many trials run at once. */
  concurrency?: number;
  /** The budget, in dollars. */
  maxCost?: number;
  /** The most requests to send to models with no known price. */
  requestCap?: number;
  /** A file of prices, or the prices themselves. */
  prices?: string | Prices;
  shard?: Shard;
  /** Files to write, each in the format of its extension. */
  out?: string[];
}

export interface RunOptions extends MeasureOptions {
  trials?: number;
  /** Keeps the arms of a live suite that are clearly behind. */
  full?: boolean;
  /** With an agent, `["agent"]` leaves out its serial run. */
  strategies?: (StrategyName | "agent")[];
}

export interface GateOptions extends MeasureOptions {
  /** Gates the built-in loop against the mock, which checks a scenario and nothing else. */
  mock?: boolean;
  /** A run file to compare with. */
  baseline?: string;
  /** Lets the gate pass although it could not check something. */
  allowUnchecked?: boolean;
  /** Gate rules that override each scenario's own. */
  rules?: ScenarioInput["gate"];
}

/** A command with its options. `makePlan` is the only reader of these. */
export type MeasureCommand = RunOptions & GateOptions & { command: "run" | "gate"; servers?: Connector };

function requireValid(flag: string, value: unknown, isValid: boolean, advice: string): void {
  if (value !== undefined && !isValid) throw new InputError(`--${flag} is ${quote(value)}. ${advice}`);
}

function checkWhole(flag: string, value: number | undefined, min: number, max: number): void {
  const isValid = Number.isInteger(value) && Number(value) >= min && Number(value) <= max;
  requireValid(flag, value, isValid, `Give a whole number from ${min} to ${max}.`);
}

function checkWord(flag: string, value: string | undefined, words: readonly string[]): void {
  requireValid(flag, value, words.includes(value ?? ""), `Give ${listOf(words, 9, "or")}.`);
}

export function checkSeed(seed: number | undefined): void {
  checkWhole("seed", seed, 0, Number.MAX_SAFE_INTEGER);
}

export function checkLimit(limit: number | undefined): void {
  requireValid(
    "max-concurrency",
    limit,
    Number.isInteger(limit) && Number(limit) >= 1,
    "Give a whole number, 1 or more.",
  );
}

export function checkPort(port: number | undefined): void {
  checkWhole("port", port, 0, 65_535);
}

function checkServer({ agent, ready, trigger, concurrency = 1 }: MeasureOptions): void {
  if (ready === undefined && trigger === undefined) return;
  if (!agent || !ready?.trim() || !trigger?.trim()) {
    throw new InputError(
      "A server needs all of --agent, which starts it, --ready, a URL that answers when it is up, and --trigger, a command that gives it the task.",
    );
  }
  const isUrl = /^https?:\/\//i.test(ready) && URL.canParse(ready);
  requireValid("ready", ready, isUrl, "Give a URL, such as http://127.0.0.1:3000/health.");
  requireValid(
    "concurrency",
    concurrency,
    concurrency === 1,
    "A server's requests do not say which trial they are for, so give 1.",
  );
}

export function checkValues(options: RunOptions): void {
  checkServer(options);
  const { maxCost, baseUrl, agent, agentTimeoutMs, shard } = options;
  checkWhole("trials", options.trials, 1, LIMITS.trials);
  checkWhole("sample", options.sample, 1, LIMITS.trials);
  checkSeed(options.seed);
  checkWhole("concurrency", options.concurrency, 1, LIMITS.concurrency);
  checkWhole("request-cap", options.requestCap, 1, Number.MAX_SAFE_INTEGER);
  checkWord("clock", options.clock, ["virtual", "real"]);
  checkWord("api", options.api, APIS);
  for (const strategy of options.strategies ?? [])
    checkWord("strategy", strategy, agent ? ["agent", ...(options.live ? [] : [REFERENCE])] : STRATEGY_NAMES);
  for (const model of options.models ?? []) requireValid("model", model, model.trim() !== "", "Give a model's name.");
  requireValid(
    "max-cost",
    maxCost,
    Number.isFinite(maxCost) && Number(maxCost) > 0,
    "Give an amount in dollars above 0.",
  );
  requireValid("agent", agent, agent?.trim() !== "", "Give the command that starts your agent.");
  if (options.reset !== undefined && !agent)
    throw new InputError("--reset restores the test data of an agent. Add --agent, or leave it out.");
  if (options.reset !== undefined)
    requireValid(
      "concurrency",
      options.concurrency,
      options.concurrency === 1,
      "With --reset, runs share their data, so give 1.",
    );
  requireValid("agent-timeout", agentTimeoutMs, Number(agentTimeoutMs) > 0, "Give a duration above 0, such as 2min.");
  if (shard) {
    const isValid =
      Number.isInteger(shard.index) && Number.isInteger(shard.count) && shard.index >= 1 && shard.index <= shard.count;
    requireValid("shard", `${shard.index}/${shard.count}`, isValid, "Give i/n with i from 1 to n, such as 2/4.");
  }
  const servers = present(modelChoices(options.models ?? []).map((model) => model.baseUrl));
  if (servers.length && !options.live)
    throw new InputError("--model NAME@URL is for a live model. Add --live, or leave the URL out.");
  for (const url of servers) checkUrl("The URL in --model", url);
  if (baseUrl !== undefined) checkUrl("--base-url", baseUrl);
}

function checkUrl(subject: string, baseUrl: string): void {
  // The value is not shown, as it may hold a key.
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new InputError(`${subject} is not a URL. Give one that starts with http:// or https://.`);
  if (url.username || url.password || url.search) {
    throw new InputError(
      `${subject} has a user, a password or a query, which the SDKs cannot send. Put the key in the environment.`,
    );
  }
}

export function checkOptions(options: MeasureCommand): void {
  checkValues(options);
  const { live, replay, resume, agent, mock, client, baseUrl, scenarios } = options;
  if (live && replay) throw new InputError("--live and --replay cannot be used together. Give only one.");
  if (mock && (live || replay)) throw new InputError("--mock cannot be used with --live or --replay. Give only one.");
  if (agent && replay) throw new InputError("--replay works only with the built-in loop. Remove --replay or --agent.");
  if (agent && live && options.clock === "virtual")
    throw new InputError("A live agent runs on the real clock. Leave out --clock virtual.");
  if (agent && client) throw new InputError("An agent makes its own client. Leave out the client option.");
  if (!live && (baseUrl ?? client))
    throw new InputError("--base-url or a client is for a live model. Add --live, or leave it out.");
  if (options.command !== "gate") return;
  if (!(live || replay || agent || mock))
    throw new InputError("gate needs to know what to measure. Add --live, --replay RUN, --agent COMMAND or --mock.");
  if (!(scenarios?.length || replay || resume))
    throw new InputError("gate needs a scenario. Name a file, a folder or a bundled one.");
}

/** Returns a function that shows a text to the user, without credentials. It shows each text once, and `max` in all. */
export function notifier(
  { onNotice }: RunListeners,
  secrets: Secrets,
  max = Number.POSITIVE_INFINITY,
): (text: string) => void {
  const shown = new Set<string>();
  return (text) => {
    if (shown.has(text) || shown.size >= max) return;
    shown.add(text);
    onNotice?.(secrets.redact(text));
  };
}
