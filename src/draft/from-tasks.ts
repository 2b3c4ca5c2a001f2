import { closeSync, openSync, readSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { EffectGuesser } from "../analysis/log/effects.js";
import { portablePath } from "../base/files.js";
import { type AnyJson, records } from "../base/json.js";
import { rowsIn, withFoldedKeys } from "../scenario/tasks.js";
import { commented, type Draft, draftTool, effectRemarks, simulatedEffect } from "./draft.js";

/** A draft of a suite, which points to a file of tasks and declares the tools that those call. */

const START_BYTES = 65_536;

/** A log may be far too large to read whole, so only the start of a file is looked at. */
export function holdsTasks(path: string): boolean {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  const [file, start] = [openSync(path, "r"), Buffer.alloc(START_BYTES)];
  const text = start.toString("utf8", 0, readSync(file, start));
  closeSync(file);
  return (
    /\.[ct]sv$/i.test(path) ||
    (/^\W*\{/.test(text) &&
      [/[{,]\s*"prompt"\s*:/i, /[{,]\s*"calls"\s*:\s*\[/i].every((key) => key.test(text)) &&
      !text.includes('"abreast"'))
  );
}

export function draftFromTasks(path: string, folder: string, guessEffect: EffectGuesser): Draft {
  const tasks = rowsIn(path).map(({ data }) => withFoldedKeys(data ?? {}));
  const properties = new Map<string, Record<string, object>>();
  for (const { tool, input = {} } of tasks.flatMap(({ calls }) => records(calls))) {
    const types = Object.entries(input).map(([key, value]) => [
      key,
      typeof value === "object" ? {} : { type: typeof value },
    ]);
    properties.set(tool, { ...properties.get(tool), ...Object.fromEntries(types) });
  }
  const defined = new Map(tasks.flatMap(({ tools }) => records(tools)).map((tool) => [tool.name, tool]));
  const effects = [...properties.keys()].map((name) => simulatedEffect(guessEffect(name, {})));
  const tools = [...properties].map(
    ([name, fields], index): AnyJson =>
      defined.get(name) ?? draftTool({ name, input_schema: { properties: fields } }, effects[index] as AnyJson),
  );
  const remarks = tools.flatMap(({ name }, index) =>
    defined.has(name) ? [] : effectRemarks(effects[index] as AnyJson, index),
  );
  const heading = [
    `The ${tasks.length} tasks of ${basename(path)}, which share these tools unless they have their own.`,
  ];
  return { yaml: commented(heading, { tools, tasks: portablePath(folder, path) }, remarks) };
}
