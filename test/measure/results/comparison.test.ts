import { describe, expect, it } from "vitest";
import { gateResults, ratesOf, recordingOf } from "../../support/simulated-results.js";

const gate = async (recorded, app, tool) => gateResults(await recordingOf(recorded, tool), app);
const sameAs = (alone, together) => gate(alone, (isBatched) => (isBatched ? together : alone));
const counting = (app) => {
  let runs = 0;
  return (isBatched) => app(++runs, isBatched);
};

describe("together against alone", () => {
  it("makes one run beyond the trials if nothing differs", async () => {
    expect(await sameAs(["a", "b"], ["a", "b"])).toMatchObject({ kinds: [], runs: 7 + 1, notes: undefined });
  });

  it("names the field, and keeps both values for the terminal", async () => {
    const app = counting((run, isBatched) => ["ok", { id: run, account: { cents: isBatched ? 1500 : 4000 } }]);
    const { faults, notices } = await gate(app(false), app);
    expect(faults).toEqual([{ kind: "unsafe-overlap", evidence: expect.stringMatching(/"get#2".*"account.cents"/) }]);
    expect(faults[0].evidence).not.toMatch(/1500|4000/);
    expect(notices).toEqual([expect.stringMatching(/alone: +4000\ntogether: 1500$/)]);
  });

  it.each([
    ["a lost update of a counter", [{ n: 1 }, { n: 2 }], [{ n: 1 }, { n: 1 }]],
    ["swapped totals", [{ n: 100 }, { n: 250 }], [{ n: 250 }, { n: 100 }]],
    ["a lost repeat in a list", ["x", [5, 5]], ["x", [5]]],
    ["an item too many", ["x", ["tent"]], ["x", ["tent", "lamp"]]],
    ["a new field", ["x", { a: 1 }], ["x", { a: 1, stale: true }]],
    ["a sign", ["x", "Balance -5"], ["x", "Balance 5"]],
    ["JSON inside a string", ["x", { body: '{"n":1}' }], ["x", { body: '{"n":2}' }]],
    ["an error", ["x", "y"], ["x", new Error("In use")]],
  ])("finds %s", async (_, alone, together) => {
    expect((await sameAs(alone, together)).kinds).toEqual(["unsafe-overlap"]);
  });

  it("finds a second refund that only a race lets through", async () => {
    const app = (isBatched) => ["Refunded", isBatched ? "Refunded" : new Error("Error: already refunded")];
    const scenario = await recordingOf(["Refunded", "Error: already refunded"]);
    expect((await gateResults(scenario, app)).kinds).toEqual(["unsafe-overlap"]);
  });

  it.each([
    ["the order of a list", ["x", [{ a: 1 }, { a: 2 }]], ["x", [{ a: 2 }, { a: 1 }]]],
    ["the order of keys", ["x", { a: 1, b: 2 }], ["x", { b: 2, a: 1 }]],
    ["a counter's numbers", ["Ticket T-1", "Ticket T-2"], ["Ticket T-2", "Ticket T-1"]],
    ["a duration", ["Done in 5 ms", { elapsed: 5, ok: true }], ["Done in 9 ms", { elapsed: 9, ok: true }]],
  ])("lets %s differ", async (_, alone, together) => {
    expect(await sameAs(alone, together)).toMatchObject({ kinds: [], runs: 8 });
  });

  it("leaves out an ignored field, by its name or its path", async () => {
    const app = (isBatched) => ["x", { rows: [{ worker: isBatched ? "b" : "a", n: 1 }] }];
    const kindsWith = async (ignore) => (await gate(app(false), app, { ignore })).kinds;
    expect(await Promise.all([["worker"], "rows.worker", ["rows"], ["n"]].map(kindsWith))).toEqual([
      [],
      [],
      [],
      ["unsafe-overlap"],
    ]);
  });

  it("does not blame batching for a first run that met a cold cache", async () => {
    const app = counting((run) => ["x", { cached: run > 1 }]);
    expect(await gate(["x", { cached: true }], app)).toMatchObject({ kinds: [], runs: 10, notes: undefined });
  });

  it("says so when a difference is too rare to be sure of, or when nothing can be compared", async () => {
    const once = counting((run) => ["x", run === 4 ? "odd" : "usual"]);
    expect(await gate(["x", "usual"], once)).toMatchObject({ kinds: [], runs: 8 + 40, notes: { undecided: ["get"] } });
    const growing = counting((run) => [{ cents: 1000 * run }, { cents: 1000 * run + 500 }]);
    expect(await gate(growing(), growing)).toMatchObject({ kinds: [], notes: { varied: ["get"], drifted: undefined } });
  });

  it.each([1, 3])("stops, and suggests a reset, when the data lasts for %i runs", async (lasts) => {
    const app = counting((run) => ["x", run > lasts ? new Error("Already refunded") : "Refunded"]);
    expect(await gate(["x", "Refunded"], app)).toMatchObject({ kinds: [], usedUp: expect.stringContaining("--reset") });
  });
});

describe("against the recording", () => {
  it.each([
    [{ n: 1 }, new Error("KeyError"), "Now it fails"],
    [[{ n: 1 }], [], "comes back empty"],
    ["Some text", " ", "comes back empty"],
    [{ n: 1, unit: "g" }, { n: null, unit: "g" }, 'gives null for "n"'],
    [{ n: 1, unit: "g" }, { count: 1, unit: "g" }, 'lacks the field "n"'],
    [[{ n: 1 }], [{ n: "1" }], 'gives string for "[].n"'],
    [{ n: 1 }, "[object Object]", "text in place of JSON"],
  ])("finds that %j has become %j", async (recorded, now, what) => {
    const { faults } = await gate(["x", recorded], () => ["x", now]);
    expect(faults).toEqual([{ kind: "broken-tool", evidence: expect.stringContaining(what) }]);
  });

  it.each([
    [{ n: 1 }, { n: 2, more: true }],
    [
      { n: 1, orders: [{ id: 1 }] },
      { n: 1, orders: [] },
    ],
    [{ "2027-01-02": 5 }, { "2027-01-03": 6 }],
    [{ success: false, error: "In use" }, { name: "Ada" }],
  ])("takes %j becoming %j for drift", async (recorded, now) => {
    expect(await gate(["x", recorded], () => ["x", now])).toMatchObject({ kinds: [], notes: { drifted: ["get"] } });
  });

  it("finds another call's result, unless only a number differs", async () => {
    expect((await gate(["kettle, lamp", "tent, stove"], () => ["tent, stove", "tent, stove"])).kinds).toEqual([
      "swapped-result",
    ]);
    expect((await gate(["Ticket 1 made", "Ticket 2 made"], () => ["Ticket 2 made", "Ticket 3 made"])).kinds).toEqual(
      [],
    );
  });
});

describe("in simulated gates", () => {
  it("gives a false finding to at most 1% of sound apps", async () => {
    expect((await ratesOf(600, 0)).found).toBeLessThanOrEqual(0.01);
  });

  it("catches at least 85% of apps that go wrong in half of their batches", async () => {
    expect((await ratesOf(300, 0.5)).found).toBeGreaterThanOrEqual(0.85);
  });
});
