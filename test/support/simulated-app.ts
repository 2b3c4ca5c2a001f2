import { documentOf } from "../../src/base/document.js";
import { checkScenario } from "../../src/scenario/check.js";

/** Loops, each as the time that it takes over a batch. */
export const atOnce = (calls) => Math.max(0, ...calls.map(({ ms }) => ms));
export const inTurn = (calls) => calls.reduce((sum, { ms }) => sum + ms, 0);
export const ordered = (calls) =>
  atOnce(calls.filter(({ effect }) => effect === "read")) + inTurn(calls.filter(({ effect }) => effect !== "read"));

const MODEL_MS = 1000;

/**
 * An app with its own tools and the mock that it talks to, by arithmetic. `rounds` lists the calls of each response.
 * `stepMs` is the loop's own time for a step, and `leadMs` is how much sooner the stream shows a call than the next.
 */
export function simulatedApp({ rounds, loop, limit, stepMs = 2, leadMs = 0, vary = (ms) => ms, ...app }) {
  const named = rounds.map((calls, round) => calls.map((call, place) => ({ ...call, id: `t${round}_${place}` })));
  const data = {
    prompt: "Go.",
    max_concurrency: limit,
    tools: named
      .flat()
      .map(({ id, effect, unsure, file }) => ({ name: id, latency: 1, effect, unsure, resource: file && "file" })),
    calls: named.flatMap((calls, round) =>
      calls.map(({ id, file }) => ({ tool: id, round: round + 1, input: { file } })),
    ),
  };
  const scenario = checkScenario(documentOf(JSON.parse(JSON.stringify(data)), "app"), "app");

  function run(isAlone = false) {
    const [requests, conversations] = [[], [{ role: "main" }]];
    const add = (fields) =>
      requests.push({ stop: "end", calls: [], usage: null, costUsd: null, parent: null, ...fields }) - 1;
    let [now, parent, hasUserText, failure] = [0, null, undefined, null];
    for (const [step, batch] of [...(isAlone ? named.flat().map((call) => [call]) : named), []].entries()) {
      const endMs = now + MODEL_MS;
      const calls = batch.map(({ id, effect, unsure, file }, place) => ({
        ...{ id, name: id, input: { file }, expected: id, effect: unsure ? null : effect },
        ...{ readyMs: endMs - (batch.length - 1 - place) * leadMs, startMs: null, endMs: null },
        ...{ outcome: "ok", sentBack: "result" },
      }));
      parent = add({
        conversation: 0,
        parent,
        startMs: now,
        endMs,
        calls,
        hasUserText,
        stop: calls.length ? "tool_use" : "end",
      });
      const isAtLimit = calls.length > 0 && step + 1 === app.maxSteps;
      if (isAtLimit && app.atLimit === "exit") {
        failure = { kind: "agent", message: "The agent ended." };
        break;
      }
      const timed = batch.map((call) => ({ ...call, ms: vary((isAlone && call.serialMs) || call.ms) }));
      for (const [call, { serialMs, isLinked, ms }] of timed.entries()) {
        if (!serialMs) continue;
        const conversation =
          conversations.push({ role: "side", startedBy: isLinked ? { request: parent, call } : undefined }) - 1;
        const first = add({ conversation, startMs: endMs, endMs: endMs + 10 });
        add({ conversation, parent: first, startMs: endMs + ms - 10, endMs: endMs + ms });
      }
      now = endMs + stepMs + (timed.length > 1 ? loop(timed) : inTurn(timed));
      // At its limit, the app spends some time on other things, and then takes the next user turn.
      hasUserText = isAtLimit || undefined;
      if (isAtLimit) now += 5000;
    }
    return { requests, conversations, failure, retries: 0, retryWaitMs: 0 };
  }
  return { scenario, run };
}
