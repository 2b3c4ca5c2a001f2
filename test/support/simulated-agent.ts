import { devNull } from "node:os";
import { judgeSetup } from "../../src/analysis/gate/judge.js";
import { SerialRuns } from "../../src/analysis/own-tools/serial-runs.js";
import { summarise } from "../../src/analysis/summarise.js";
import { Tally } from "../../src/analysis/tally.js";
import { priceList } from "../../src/api/prices.js";
import { VirtualClock } from "../../src/base/clock.js";
import { Secrets } from "../../src/base/secrets.js";
import { agentTrials } from "../../src/measure/agent/trials.js";
import { makePlan } from "../../src/run/plan.js";
import { armKindsFor } from "../../src/trace/run.js";
import { timedLoop } from "./timed-loop.mjs";

const START_UP_MS = 150;
const HAND_OVER_MS = 1;

/** The loop's transport, straight to a gateway's handler. */
export function postTo(handle, clock, delayMs = () => HAND_OVER_MS) {
  return async (url, body, signal = new AbortController().signal) => {
    await clock.sleepUntil(clock.now() + delayMs(url));
    const path = new URL(url).pathname;
    const [method, headers] = [body ? "POST" : "GET", { "anthropic-version": "x" }];
    const sent = Buffer.from(JSON.stringify(body) ?? "");
    const response = await handle({ method, url: path, path, headers, body: sent, signal: () => signal });
    return { status: response.status, chunks: typeof response.body === "string" ? [response.body] : response.body };
  };
}

/**
 * Measures the loop of timed-loop.mjs with a fake clock in the place of real time. `habits` may be a function of the
 * number of runs so far.
 */
export async function simulate(habits, { delayMs, signal = new AbortController().signal, ...options }) {
  const { header } = await makePlan({ command: "gate", agent: "simulated", ...options });
  const clock = new VirtualClock();
  const seen = { runs: 0 };
  const launcher = {
    async run(launch) {
      const own = typeof habits === "function" ? habits(seen.runs) : habits;
      seen.runs++;
      const url = "http://127.0.0.1";
      const [env, handle] = [
        launch.environment({
          url,
          env: { ANTHROPIC_BASE_URL: url },
          offerMcp: () => ({}),
          temporaryPath: () => devNull,
        }),
        launch.begin(),
      ];
      const sleep = (ms, signal = launch.stop.signal) => clock.sleepUntil(clock.now() + ms, signal);
      const onOwnTool = ({ name }) => options.ownTools?.push(name);
      const surroundings = { env, now: () => clock.now(), sleep, post: postTo(handle, clock, delayMs), onOwnTool };
      const loop = sleep(START_UP_MS).then(() => timedLoop(own, surroundings));
      const stopped = new Promise((_, reject) => launch.stop.signal.addEventListener("abort", reject));
      const failedWith = await Promise.race([loop, stopped]).catch(() => "status 1");
      await launch.finish(false);
      return { failedWith: failedWith ?? null, stderr: "" };
    },
  };
  const context = { header, prices: priceList(), secrets: new Secrets(), signal, notify() {}, halt() {} };
  const runTrial = agentTrials(context, {
    launcher,
    clock,
    allowWrites: options.allowWrites,
    firstTrials: () => [...Array(header.gate ? 7 : header.trials).keys()],
    serialRunsFor: ({ scenario }) => new SerialRuns(scenario),
  });
  const [tally, [setup], traces] = [new Tally(header), header.setups, []];
  const wanted = () => (header.gate ? judgeSetup(tally, 0).wanted : header.trials);
  while (traces.length < wanted()) {
    for (let [trial, end] = [traces.length, wanted()]; trial < end; trial++) {
      traces.push(await runTrial(setup, trial, armKindsFor(header, setup)));
      tally.add({ setup: 0, trial, traces: traces[trial] });
    }
  }
  return { ...summarise(tally).summary, ...seen, traces, tookMs: clock.now() };
}
