import { expect, it } from "vitest";
import { analyseTrial } from "../../src/analysis/trial/index.js";
import { priceList } from "../../src/api/prices.js";
import { VirtualClock } from "../../src/base/clock.js";
import { documentOf } from "../../src/base/document.js";
import { taskVariables } from "../../src/gateway/environment.js";
import { Gateway } from "../../src/gateway/gateway.js";
import { MockBackend } from "../../src/gateway/mock-backend.js";
import { checkScenario } from "../../src/scenario/check.js";
import { quickOrder } from "../support/scenarios.js";
import { postTo } from "../support/simulated-agent.js";
import { timedLoop } from "../support/timed-loop.mjs";

/** Plays three reads and two writes on a fake clock. `lateMs` says how long the machine keeps each call from being sent. */
async function play(habits, latency, lateMs = {}) {
  const data = quickOrder();
  const scenario = checkScenario(
    documentOf({ ...data, tools: data.tools.map((tool) => ({ ...tool, latency })) }, "s"),
    "s",
  );
  const time = new VirtualClock();
  // As in real time, no two readings are the same.
  let readings = 0;
  const clock = {
    now: () => time.now() + readings++ / 1000,
    sleepUntil: (ms, signal) => time.sleepUntil(ms - readings / 1000, signal),
  };
  const observation = { scenario, prices: priceList(), trial: 0, onRequest() {} };
  const gateway = new Gateway(new MockBackend(scenario, clock, { seed: 1, trial: 0 }), clock, observation);
  const delayMs = (url) => lateMs[url.split("/").at(-1)] ?? 0;
  await timedLoop(habits, {
    env: { ...taskVariables(scenario, "http://127.0.0.1"), ANTHROPIC_BASE_URL: "http://127.0.0.1" },
    now: () => clock.now(),
    sleep: (ms, signal) => clock.sleepUntil(clock.now() + ms, signal),
    post: postTo((http) => gateway.handle(http), clock, delayMs),
  });
  const { findings, metrics } = analyseTrial(gateway.trial.build(), "agent", scenario);
  return { findings: findings.map(({ kind }) => kind), requests: metrics.requests, wallMs: Math.floor(metrics.wallMs) };
}

it("keeps a lone call within an agent's short timeout, and leaves the delay out of its time", async () => {
  expect(await play({ timeout: 150 }, 20)).toEqual({ findings: [], requests: 3, wallMs: 3 * 20 });
});

it("catches a serial loop, also one with a short timeout", async () => {
  expect(await play({ serial: true, timeout: 150 }, 20)).toEqual({
    findings: ["ran-serially"],
    requests: 3,
    wallMs: 5 * 20,
  });
});

it.each([
  [90, false],
  [110, true],
])("holds a lone call for 100 ms, so reads that arrive %d ms apart are serial: %s", async (apartMs, isSerial) => {
  const { findings } = await play({}, 5, { get_customer: apartMs, get_quote: 2 * apartMs });
  expect(findings.includes("ran-serially")).toBe(isSerial);
});
