// Chooses the next response from the request alone, so the stand-in keeps no state.
import { PLAYS, sideAnswer } from "./plays.mjs";

/** Pydantic AI asks for its structured output through this tool, unless it sends a schema. */
const OUTPUT_TOOL = "final_result";

const say = (answer) => ({ text: typeof answer === "string" ? answer : JSON.stringify(answer), calls: [] });
const call = (batch) => ({ text: "", calls: Object.entries(batch).map(([name, input]) => ({ name, input })) });

/** `history` holds `{user}`, `{call, id}` and `{result, id}` entries, in order. */
export function respond({ system, history, tools, schema }) {
  const turn = history.findLastIndex((entry) => "user" in entry);
  const prompt = history[turn]?.user ?? "";
  if (tools.length === 0) return say(sideAnswer({ schema, prompt }));

  const play = tools.find((name) => Object.hasOwn(PLAYS, name));
  if (!play) throw new Error(`The stand-in has no play for the tools ${tools.join(", ")}.`);
  const result = (name) => {
    const id = history.findLast((entry) => entry.call === name)?.id;
    return history.find((entry) => "result" in entry && entry.id === id)?.result ?? "";
  };
  const called = new Set(history.slice(turn).map((entry) => entry.call));

  for (const step of PLAYS[play]({ system, prompt, result })) {
    const next = step();
    if (typeof next === "string") return say(next);
    if (next.answer) return tools.includes(OUTPUT_TOOL) ? call({ [OUTPUT_TOOL]: next.answer }) : say(next.answer);
    const left = Object.entries(next).filter(([name]) => !called.has(name));
    if (left.length > 0) return call(Object.fromEntries(left));
  }
  throw new Error(`The play ${play} has ended, but the app asked again.`);
}
