import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { accountOf } from "../../src/analysis/trial/waits.js";
import { byStart, coveredMs, crowdsIn, gapsIn, lengthOf, mostAtOnce, startingIn } from "../../src/trace/intervals.js";

/** Times are whole milliseconds, so the expected values come from looking at each millisecond in turn. */
const interval = fc
  .tuple(fc.nat(30), fc.nat(12), fc.nat(3))
  .map(([startMs, ms, owner]) => ({ startMs, endMs: startMs + ms, owner }));
const intervals = fc.array(interval, { maxLength: 8 });
const momentsOf = (each) => Array.from({ length: lengthOf(each) }, (_, ms) => each.startMs + ms);
const at = (ms, all) => all.filter(({ startMs, endMs }) => startMs <= ms && ms < endMs);
const EVER = momentsOf({ startMs: 0, endMs: 50 });
const check = (test) => fc.assert(fc.property(interval, intervals, test), { seed: 1, numRuns: 500 });

describe("intervals", () => {
  it("cover a stretch, apart from its gaps", () =>
    check((whole, all) => {
      const free = momentsOf(whole).filter((ms) => !at(ms, all).length);
      expect(gapsIn(whole, all).flatMap(momentsOf)).toEqual(free);
      expect(coveredMs(all, whole.startMs, whole.endMs)).toBe(lengthOf(whole) - free.length);
    }));

  it("crowd where they have several owners", () =>
    check((_, all) => {
      const ownersAt = (ms) => new Set(at(ms, all).map(({ owner }) => owner));
      const crowds = crowdsIn(all, ({ owner }) => owner);
      expect(crowds.flatMap(momentsOf)).toEqual(EVER.filter((ms) => ownersAt(ms).size > 1));
      for (const crowd of crowds) {
        const owners = momentsOf(crowd).map(ownersAt);
        expect(crowd.owners).toEqual(new Set(owners.flatMap((some) => [...some])));
        expect(crowd.mostAtOnce).toBe(Math.max(...owners.map(({ size }) => size)));
      }
      expect(mostAtOnce(all)).toBe(Math.max(1, ...EVER.map((ms) => at(ms, all).length)));
    }));

  it("are found by their start", () =>
    check((whole, all) => {
      const sorted = all.toSorted(byStart);
      expect(startingIn(whole, sorted)).toEqual(sorted.filter(({ startMs }) => momentsOf(whole).includes(startMs)));
    }));
});

it("divides a wait for reads into busy and idle time, and needs only the longest read", () =>
  check((first, others) => {
    const calls = [first, ...others].map((times) => ({ ...times, effect: "read", outcome: "ok" }));
    const requests = [
      { conversation: 0, parent: null, startMs: 0, endMs: 0, answeredMs: 50, stop: "tool_use", calls },
      { conversation: 0, parent: 0, startMs: 50, endMs: 60, stop: "end", calls: [] },
    ];
    const [{ toolMs, busyMs, idleMs, idealMs }] = accountOf({ requests }).waits;
    const busy = EVER.filter((ms) => at(ms, calls).length).length;
    expect([toolMs, busyMs, idleMs, idealMs]).toEqual([50, busy, 50 - busy, Math.max(...calls.map(lengthOf))]);
  }));
