import { mean } from "d3-array";
import { defaultApi } from "../../api/index.js";
import { DEFAULT_MODEL } from "../../api/models.js";
import { priceList } from "../../api/prices.js";
import { VirtualClock } from "../../base/clock.js";
import { formatMs, formatShare } from "../../base/format.js";
import { AnswerKey } from "../../scenario/answer-key.js";
import { meanLatency } from "../../scenario/quantities.js";
import { DEFAULT_MOCK_TIMING, type Scenario } from "../../scenario/schema.js";
import type { Setup } from "../../scenario/setup.js";
import type { StrategyName } from "../../trace/strategies.js";
import { runLoop } from "./loop.js";
import { connectToMock, sdkModel } from "./mock.js";

const MIN_SAVING = 0.2;
/** A hint must not slow a run down. */
const MAX_CALLS = 40;

/** Plays the task once, with each latency at its mean. */
async function wallMs(
  { prompt, name, tools, calls, max_concurrency, mock: given }: Scenario,
  strategy: StrategyName,
): Promise<number> {
  const steady = <Item extends { latency?: Scenario["tools"][number]["latency"] }>(item: Item): Item => ({
    ...item,
    latency: item.latency && meanLatency(item.latency),
    fails: undefined,
    run: undefined,
  });
  const mock = Object.fromEntries(
    Object.entries(DEFAULT_MOCK_TIMING).map(([key, ms]) => [key, meanLatency(given?.[key as "answer"] ?? ms)]),
  );
  const scenario = {
    name,
    prompt,
    model: DEFAULT_MODEL,
    max_concurrency,
    mock,
    tools: tools.map(steady),
    calls: calls.map(steady),
  };
  const [setup, clock, draws] = [
    { scenario, variant: "", api: defaultApi(DEFAULT_MODEL) } as Setup,
    new VirtualClock(),
    { seed: 1, trial: 0 },
  ];
  const model = sdkModel(setup, { send: await connectToMock(setup, clock, draws), prices: priceList(), clock });
  const { failure, requests } = await runLoop({ scenario: setup.scenario, strategy, model, clock, ...draws });
  return failure ? Number.NaN : Number(requests.at(-1)?.endMs);
}

/** Names the strategy that would save over a fifth of `parallel`'s time, if there is one. */
export async function strategyHint(scenario: Scenario): Promise<string | undefined> {
  // In a task of one round, neither has anything to save.
  if (AnswerKey.of(scenario).minRounds < 2 || scenario.calls.length > MAX_CALLS) return undefined;
  const parallelMs = await wallMs(scenario, "parallel");
  const [script, late] = [
    1 - (await wallMs(scenario, "programmatic")) / parallelMs,
    1 - (await wallMs(scenario, "background")) / parallelMs,
  ];
  const pause = formatMs(meanLatency(scenario.mock?.script_pause ?? DEFAULT_MOCK_TIMING.script_pause));
  const [share, strategy, assumption] =
    late > script
      ? [late, "background", "the model goes on as each result comes"]
      : [
          script,
          "programmatic",
          `a script can pass each result on without the model, and a pause in it takes ${pause}`,
        ];
  return share > MIN_SAVING
    ? `The ${strategy} strategy would save about ${formatShare(Math.round(100 * share) / 100)} of parallel's ${formatMs(parallelMs)}, if ${assumption} (--strategy parallel,${strategy}).`
    : undefined;
}

/** The same for a recorded app, with the mock's times scaled to those of its responses. */
export function recordingHint(
  scenario: Scenario,
  responses: { ms: number; calls: number }[],
): Promise<string | undefined> {
  const { first_token, per_call, answer } = DEFAULT_MOCK_TIMING;
  const scale = mean(responses, ({ ms, calls }) => ms / (first_token + (calls ? calls * per_call : answer))) ?? 1;
  const mock = { first_token: scale * first_token, per_call: scale * per_call, answer: scale * answer };
  return strategyHint({ ...scenario, mock: { ...scenario.mock, ...mock } });
}
