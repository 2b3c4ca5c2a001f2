import { expect, it } from "vitest";
import { atExitOrSooner } from "../../src/base/child-process.js";

it("adds at most one exit listener for any number of servers, and stops each once", () => {
  const [before, stopped] = [process.listenerCount("exit"), []];
  const stops = Array.from({ length: 20 }, (_, number) => atExitOrSooner(() => stopped.push(number)));
  expect(process.listenerCount("exit")).toBeLessThanOrEqual(before + 1);
  for (const stop of [...stops, ...stops]) stop();
  expect([stopped.length, process.listenerCount("exit")]).toEqual([20, before]);
});
