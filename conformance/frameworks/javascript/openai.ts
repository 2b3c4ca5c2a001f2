import OpenAI from "openai";
import type { Loop } from "./loop.ts";

export const loop: Loop = ({ tools: definitions, callTool, fix, hook, model, prompt, system, mode }) => {
  const tools = fix(
    definitions.map(({ name, description = "", input_schema: parameters }) => ({
      type: "function" as const,
      function: {
        name,
        description,
        parameters,
        parse: async (text: string) => {
          await hook?.();
          return JSON.parse(text || "{}");
        },
        function: (input: object) => callTool(name, input),
      },
    })),
  );
  const instructions = system ? [{ role: "developer" as const, content: system }] : [];
  const { completions } = new OpenAI().chat;
  const request = { model, tools, messages: [...instructions, { role: "user" as const, content: prompt }] };
  return (signal) =>
    (mode === "stream"
      ? completions.runTools({ ...request, stream: true }, { signal })
      : completions.runTools(request, { signal })
    ).done();
};
