import type { EffectGuesser } from "../analysis/log/effects.js";
import type { ListedTool } from "../api/tool-list.js";
import { InputError } from "../base/errors.js";
import { isRecord } from "../base/json.js";
import { getOrAdd } from "../base/lists.js";
import { passwordsOf, secretsOf } from "../measure/mcp/credentials.js";
import { shellWords, type Target } from "../measure/mcp/target.js";
import { isReadOnly, type McpTool } from "../measure/mcp/tools.js";
import { fitted } from "../mock/made-up.js";
import type { ServerEntry } from "../scenario/schema.js";
import { commented, type Draft, draftTool, effectRemarks, nameMaker, type Remark, simulatedEffect } from "./draft.js";

/** Drafts from a list of tools, which is in a file or comes from an MCP server. */

export function draftFromTools(listed: ListedTool[], source: string, guessEffect: EffectGuesser): Draft {
  const nameOf = nameMaker();
  const unique = [...new Map(listed.map((tool) => [tool.name, tool])).values()];
  const guessed = unique.map((tool) => {
    const guess = guessEffect(tool.name, {});
    return { tool, effect: tool.effect && !guess.isKnown ? { effect: tool.effect } : simulatedEffect(guess) };
  });
  const scenario = {
    prompt: "Use each of your tools once, and say what you learned.",
    tools: guessed.map(({ tool, effect }) => draftTool({ ...tool, name: nameOf(tool.name) }, effect)),
  };
  const heading = [
    `The tools of ${source}. Each latency is a placeholder: replace it with the time that the tool takes.`,
    "A correct run calls each tool once, unless you list what it calls:",
    `  calls: [{ tool: ${scenario.tools[0]?.name}, input: {} }]`,
  ];
  const remarks = guessed.flatMap(({ effect }, index) => effectRemarks(effect, index));
  return { yaml: commented(heading, scenario, [[["prompt"], "Replace this with a real task."], ...remarks]) };
}

const ASSIGNMENT = /^([A-Za-z_]\w*)=(.*)$/s;

function entryOf(target: Target): ServerEntry {
  if ("url" in target)
    return { url: target.url, headers: Object.keys(target.headers).length ? target.headers : undefined };
  const words = shellWords(target.command);
  const start = words?.findIndex((word) => !ASSIGNMENT.test(word)) ?? -1;
  if (!words || start < 0) return { command: target.command };
  const env = Object.fromEntries(words.slice(0, start).map((word) => ASSIGNMENT.exec(word)?.slice(1) ?? []));
  return { command: words[start], args: words.slice(start + 1), env: start ? env : undefined };
}

/** Replaces each credential with a variable: the one that holds it now, or else a new one, which is listed in `unset`. */
function withVariables(target: Target): { entry: ServerEntry; unset: string[] } {
  const unset = new Map<string, string>();
  const standIn = (secret: string): string => {
    const holder = Object.keys(process.env).find((name) => process.env[name] === secret);
    return `\${${holder ?? getOrAdd(unset, secret, () => `MCP_SECRET${unset.size ? `_${unset.size + 1}` : ""}`)}}`;
  };
  const passwords = new Set(passwordsOf(target));
  // A short password could be part of any word, so it is replaced only where it is a whole value.
  const entry = JSON.parse(JSON.stringify(secretsOf(target).redactAll(entryOf(target), standIn)), (_, value) =>
    typeof value === "string"
      ? value.replace(/[^\s="'&]+/g, (word) => (passwords.has(word) ? standIn(word) : word))
      : value,
  );
  return { entry, unset: [...unset.values()] };
}

/** A scenario that calls each read of a server once. It lists the other tools, so that their effects can be stated. */
export function draftFromServer(
  target: Target,
  listed: McpTool[],
  guessEffect: EffectGuesser,
): { draft: Draft; unset: string[] } {
  if (!listed.length)
    throw new InputError("The MCP server offers no tools, and a scenario needs one. Name another server.");
  const nameOf = nameMaker();
  const remarks: Remark[] = [[["prompt"], "Replace this with a real task."]];
  const tools = listed.map(({ name, annotations, inputSchema }, index) => {
    const guess = guessEffect(name, {});
    // The guesser also knows the tools of coding agents, and a server's tool of such a name may do anything.
    const isStated = guess.isKnown && !/^[A-Z][A-Za-z]*$/.test(name);
    const hinted = isReadOnly({ annotations }) ? "read" : "write";
    if (!isStated && annotations?.readOnlyHint === undefined && guess.effect === "read")
      remarks.push([["tools", index, "effect"], 'It lacks readOnlyHint. If it changes nothing, make this "read".']);
    const input = fitted({}, inputSchema);
    return { name: nameOf(name), effect: (isStated && guess.effect) || hinted, input: isRecord(input) ? input : {} };
  });
  const reads = tools.filter(({ effect }) => effect === "read");
  const called = reads.length ? reads : tools;
  remarks.push([["calls"], "The calls of a correct run. Their inputs are made up, so put in real ones."]);
  const { entry, unset } = withVariables(target);
  const scenario = {
    prompt: `Use each of your tools${reads.length && reads.length < tools.length ? " that only read" : ""} once, and say what you learned.`,
    mcp: { main: entry },
    tools: tools.map(({ name, effect }) => ({ name, effect })),
    calls: called.map(({ name, input }) => ({ tool: name, input })),
  };
  const heading = ["This scenario calls the real tools of an MCP server. A write runs only with --allow-writes."];
  return { draft: { yaml: commented(heading, scenario, remarks) }, unset };
}
