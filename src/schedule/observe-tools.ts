import { readInvocation } from "../api/frameworks/invocations.js";
import { shapeOf } from "../api/frameworks/tool-shapes.js";
import { observed } from "./observed.js";

/**
 * Lets abreast see when each of these tools runs. It returns the same tools, in the same list or record. They behave as
 * before, and outside abreast nothing is watched.
 */
export function observeTools<Tools extends object>(tools: Tools): Tools {
  const isList = Array.isArray(tools);
  const entries = Object.entries(tools).map(([key, tool]): [string, unknown] => {
    const shape = shapeOf(tool, tools);
    if (!shape) return [key, tool];
    const name = isList ? shape.names.find((each): each is string => typeof each === "string" && each !== "") : key;
    const run = (...args: unknown[]): unknown =>
      observed(() => ({ name, input: readInvocation(args).input }))(() => shape.run(...args));
    return [key, shape.with(Object.defineProperty(run, "name", { value: name ?? "" }))];
  });
  return (isList ? entries.map(([, tool]) => tool) : Object.fromEntries(entries)) as Tools;
}
