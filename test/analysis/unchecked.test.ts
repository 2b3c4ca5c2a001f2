import { expect, it } from "vitest";
import { Unchecked } from "../../src/analysis/unchecked.js";
import { traceOf } from "../support/recording.js";

function saysNoBatchCame(calls) {
  const unchecked = new Unchecked();
  unchecked.add(0, traceOf([{ requests: [[0, 1000, calls]] }]), { recorded: true, tools: [] });
  return unchecked.list(true).some((gap) => gap.includes("no response asked it for several calls"));
}

it("takes no batch to have been checked where a call came only with the answer", () => {
  expect(saysNoBatchCame(["get_order", ["final_answer", { isFinal: true }]])).toBe(true);
  expect(saysNoBatchCame(["get_order", "get_customer"])).toBe(false);
});
