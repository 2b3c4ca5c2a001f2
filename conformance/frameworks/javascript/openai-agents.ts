import { setTimeout as sleep } from "node:timers/promises";
import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import type { Loop } from "./loop.ts";

const ALLOW = { behavior: { type: "allow" as const } };

export const loop: Loop = ({ tools: definitions, callTool, fix, hook, model, prompt, system, mode, isFixed }) => {
  setTracingDisabled(true);
  const guarded = {
    needsApproval: () => sleep(5, false),
    inputGuardrails: [{ name: "allow", run: async () => ALLOW }],
  };
  const tools = fix(
    definitions.map(({ name, description = "", input_schema }, index) =>
      tool({
        name,
        description,
        strict: false,
        parameters: { properties: {}, required: [], ...input_schema, additionalProperties: true },
        execute: (input) => callTool(name, input),
        inputGuardrails: hook && [{ name: "hook", run: () => hook().then(() => ALLOW) }],
        ...(mode === "guarded" && index === definitions.length - 1 && guarded),
      }),
    ),
  );
  const agent = new Agent({ name: "Assistant", model, instructions: system, tools });
  const settings = isFixed ? ({ toolNotFoundBehavior: "return_error_to_model" } as const) : {};
  return async (signal) =>
    mode === "stream"
      ? (await run(agent, prompt, { ...settings, signal, stream: true })).completed
      : run(agent, prompt, { ...settings, signal });
};
