import { readFileSync } from "node:fs";
import { afterEach, expect, it, vi } from "vitest";
import { MIN_CONVERSATIONS } from "../../src/analysis/log/calendar.js";
import { periodOf } from "../../src/analysis/log/period.js";
import { differenceOfRates } from "../../src/analysis/statistics.js";
import { draw } from "../../src/base/random.js";
import { analyze } from "../../src/index.js";
import { scratch } from "../support/cli.js";
import { analyzeText, harEntry, harOf, linesOf, loop, summaryOf } from "../support/logs.js";

afterEach(() => vi.unstubAllEnvs());

const reads = ["a", "b", "c"].map((path) => ["Read", { path }, "text"]);
const [SERIAL, BATCHED] = [reads.map((read) => [read]), [reads]];
let conversations = 0;

/** Its requests are an hour apart. */
function beganAt(date, rounds = SERIAL) {
  const tag = `c${conversations++}`;
  return loop(`Task ${tag}`, rounds, tag).map((pair, step) => ({
    ...pair,
    timestamp: date && new Date(Date.parse(date) + step * 3_600_000).toISOString(),
  }));
}
const several = (count, date, rounds) => Array.from({ length: count }, () => beganAt(date, rounds)).flat();

it("reads a day in the local zone, and ends --until with that day", () => {
  vi.stubEnv("TZ", "America/New_York");
  // The clocks go back on 1 November, which so has 25 hours.
  expect(periodOf({ since: "2026-11-01", split: "2026-11-01 12:00", until: "2026-11-01" })).toEqual({
    since: Date.parse("2026-11-01T04:00Z"),
    split: Date.parse("2026-11-01T17:00Z"),
    until: Date.parse("2026-11-02T05:00Z"),
  });
  expect(periodOf({ until: "2026-11-01T09:00+09:00" })).toEqual({ until: Date.parse("2026-11-01T00:00Z") });
});

it.each(["yesterday", "2026-02-30", "2026-13-01", "01/02/2026", "2026", "2026-01-01T25:00"])(
  "refuses the date %s",
  async (date) => {
    const { code, stderr } = await analyzeText("not even read", "--since", date);
    expect([code, stderr]).toEqual([2, expect.stringContaining(`--since is "${date}", which is not a date`)]);
  },
);

it("refuses dates in the wrong order", () => {
  expect(() => periodOf({ since: "2026-03-02", until: "2026-03-01" })).toThrow("leave no time between them");
  expect(() => periodOf({ split: "2026-03-02", until: "2026-03-01" })).toThrow("Give --split an earlier date");
});

it("counts a conversation whole, on the day when it began", async () => {
  vi.stubEnv("TZ", "Asia/Tokyo");
  const pairs = [beganAt("2026-03-01T23:00+09:00"), beganAt("2026-03-02T00:00+09:00", BATCHED), beganAt(undefined)];
  const file = scratch().write("log", linesOf(pairs.flat()));
  const since = await analyze([file], { since: "2026-03-02" });
  expect([since.totals.responses, since.saving.roundTrips, since.candidates]).toEqual([2, 0, []]);
  expect(since.notes).toContain("Left 1 conversation without a date out of the report.");
  expect(since.provenance).toContain("began from 2026-03-02 count, which leaves out 1.");
  expect((await analyze([file], { until: new Date("2026-03-02T00:00+09:00") })).totals.responses).toBe(4);
  const { totals, trend, split } = await analyze([file], { split: "2026-03-02" });
  expect(totals.responses).toBe(10);
  expect(trend.map(({ day, responses }) => `${day} ${responses}`)).toEqual(["2026-03-01 4", "2026-03-02 2"]);
  expect(split).toMatchObject({ before: { responses: 4 }, after: { responses: 2 }, straddling: 1, undated: 1 });
});

it("dates a log that has no durations, but not by a placeholder", async () => {
  const pairs = [...beganAt("2026-03-01T12:00Z"), ...beganAt("1970-01-01T00:00Z")].map((pair) => ({
    ...pair,
    duration_ms: undefined,
  }));
  for (const text of [linesOf(pairs), harOf(pairs.map((pair) => harEntry(pair)))])
    expect((await summaryOf(text, "--until", "2026-04-01")).conversationCount).toBe(1);
});

it("says why nothing is left", async () => {
  vi.stubEnv("TZ", "UTC");
  const errorFor = async (date) => (await analyzeText(linesOf(beganAt(date)), "--since", "2026-04-01")).stderr;
  expect(await errorFor("2026-03-01T12:00Z")).toContain("began from 2026-03-01 to 2026-03-01");
  expect(await errorFor(undefined)).toContain("The logs have no dates");
});

it.each([
  [8, SERIAL, BATCHED, "Batching has been better since 2026-03-05: less to save and larger batches.", -0.5],
  [8, BATCHED, SERIAL, "Batching has been worse since 2026-03-05: more to save and smaller batches.", 0.5],
  [5, SERIAL, SERIAL, "Nothing has clearly changed since 2026-03-05.", 0],
  [4, SERIAL, BATCHED, "There are too few conversations to tell", -0.5],
])("compares %i conversations on each side (%#)", async (count, before, after, sentence, value) => {
  const text = linesOf([...several(count, "2026-03-01T12:00Z", before), ...several(count, "2026-03-09T12:00Z", after)]);
  expect((await analyzeText(text, "--split", "2026-03-05")).stdout).toContain(sentence);
  const { change } = (await summaryOf(text, "--split", "2026-03-05")).split.share;
  expect([change.value, change.low === null]).toEqual([value, count < 5]);
});

it("draws the trend in weeks that start at the split, with a gap where there are no logs", async () => {
  vi.stubEnv("TZ", "UTC");
  const page = scratch().path("a.html");
  const pairs = [beganAt("2026-03-01T12:00Z"), beganAt("2026-03-04T12:00Z", BATCHED), beganAt("2026-05-01T12:00Z")];
  await analyzeText(linesOf(pairs.flat()), "--split", "2026-03-05", "--out", page);
  expect(readFileSync(page, "utf8").match(/(?<=title=")2026[^"]*/g)).toEqual([
    "2026-02-26: 33.3%, in 2 conversations",
    "2026-04-30: 50%, in 1 conversation",
    "2026-02-26: 1.5, in 2 conversations",
    "2026-04-30: 1.0, in 1 conversation",
  ]);
});

it("takes the interval from the conversations' spread", () => {
  // Each side has a jackknife variance of 4 × (1/30)², plus (1/40)². Welch gives 6 degrees of freedom, so t is 2.4469.
  const side = (events) => [-1, -1, 1, 1].map((offset) => [events + offset, 10]);
  const { value, high } = differenceOfRates(side(5), side(2));
  const margin = 2.4469 * Math.sqrt(4 / 900 + 1 / 1600);
  expect(high - value).toBeCloseTo(Math.hypot(margin + margin ** 2 / (2 * (0.5 + 1 / 40)), margin), 4);
  expect(value).toBe(0.3);
});

it.each([
  [MIN_CONVERSATIONS, MIN_CONVERSATIONS, 0.15, 0.15],
  [MIN_CONVERSATIONS, 60, 0.03, 0.15],
  [60, MIN_CONVERSATIONS, 0.15, 0.03],
  [15, 15, 0.2, 0.05],
  [60, 60, 0.1, 0.1],
])("covers the true change with %i and %i conversations, at rates of %f and %f", (countA, countB, rateA, rateB) => {
  let state = Math.ceil(draw(`${countA} ${countB}`)[0] * 1e9);
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  // Lengths run from 3 to 300, and each conversation has a rate of its own, skewed, from 0 to 3 times the mean.
  const conversation = (mean) => {
    const [size, rate] = [Math.round(3 * 100 ** random()), 3 * mean * random() ** 2];
    let events = 0;
    for (let response = 0; response < size; response++) if (random() < rate) events++;
    return [events, size];
  };
  const side = (count, mean) => Array.from({ length: count }, () => conversation(mean));
  const covered = Array.from({ length: 2000 }, () =>
    differenceOfRates(side(countA, rateA), side(countB, rateB)),
  ).filter(({ low, high }) => low <= rateA - rateB && rateA - rateB <= high);
  expect(covered.length / 2000).toBeGreaterThan(0.935);
  expect(covered.length / 2000).toBeLessThan(0.999);
});
