// node agent.ts LOOP [MODE] [--fixed]
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { taskFromEnvironment } from "../../../examples/task.ts";
import { scheduleTools } from "../abreast.mjs";
import { loopNamed } from "./loop.ts";

const { positionals, values } = parseArgs({ allowPositionals: true, options: { fixed: { type: "boolean" } } });
const [name = "", mode] = positionals;
const [task, loop] = await Promise.all([taskFromEnvironment(), loopNamed(name)]);
const { writeTools: WRITES, maxConcurrency: LIMIT } = task;

await loop({
  ...task,
  ...(process.env.OWN_TOOLS && { callTool: () => setTimeout(2, "Done.") }),
  mode,
  isFixed: values.fixed,
  fix: (tools, more) =>
    values.fixed ? scheduleTools(tools, { writes: WRITES, maxConcurrency: LIMIT, ...more }) : tools,
})();
