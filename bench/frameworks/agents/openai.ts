import OpenAI from "openai";
import { taskFromEnvironment } from "../../../examples/task.ts";

const { callTool, tools: definitions, model, prompt, system } = await taskFromEnvironment();

const runner = new OpenAI().chat.completions.runTools({
  model,
  messages: [...(system ? [{ role: "developer" as const, content: system }] : []), { role: "user", content: prompt }],
  tools: definitions.map(({ name, description = "", input_schema }) => ({
    type: "function",
    function: {
      name,
      description,
      parameters: input_schema,
      parse: JSON.parse,
      function: (input: object) => callTool(name, input),
    },
  })),
});

await runner.done();
