import { InputError } from "../base/errors.js";
import { listOf, plural } from "../base/format.js";
import { mismatchIn } from "../mock/mismatch.js";
import type { RecordedRequest } from "../observe/conversation.js";
import type { Scenario } from "../scenario/schema.js";
import { isSideScript, type Script, scriptsOf } from "../scenario/scripts.js";

/** Checks, once an agent has ended, that the scenario was the right one for it. `latest` has each conversation's last request. */

export function offeredNoTools({ name, tools }: Scenario, offered: ReadonlySet<string>): InputError {
  const wanted = listOf(
    tools.map((tool) => tool.name),
    20,
  );
  const own = offered.size ? `It offered ${listOf([...offered], 40)}` : "It offered no tool at all";
  return new InputError(
    `The agent offered the model none of the tools of the scenario ${name} (${wanted}). ${own}.\n` +
      'To make a scenario from your own app, run "abreast record --agent COMMAND --out app.yaml". Then name that file. ' +
      "To give an MCP client this scenario's tools, pass it the file that ABREAST_MCP_CONFIG names.",
  );
}

export function unplayedScripts(scenario: Scenario, latest: Iterable<RecordedRequest>): Script[] {
  const played = new Set(Array.from(latest, ({ position }) => position?.script));
  return scenario.conversations ? scriptsOf(scenario).filter((script) => !played.has(script)) : [];
}

/** Says which of the listed conversations with calls the agent left out, or left early. */
export function missingPart(scenario: Scenario, latest: RecordedRequest[]): string | undefined {
  const names = unplayedScripts(scenario, latest).flatMap((script) => (isSideScript(script) ? [] : `"${script.name}"`));
  if (names.length)
    return `The agent never began the ${names.length > 1 ? "conversations" : "conversation"} ${listOf(names)}.`;
  for (const { position } of latest) {
    if (!position || isSideScript(position.script) || position.turn + 1 >= position.script.turns.length) continue;
    const what = `the agent stopped after ${position.turn + 1} of ${plural(position.script.turns.length, "user turn")}`;
    return mismatchIn(position.script, what).message;
  }
  return undefined;
}
