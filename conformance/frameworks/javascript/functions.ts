// Plain functions, in a loop that starts all the calls of a response at once.
import { randomUUID } from "node:crypto";
import Anthropic from "@anthropic-ai/sdk";
import { converse } from "../../../examples/loop.ts";
import type { Loop } from "./loop.ts";

export const loop: Loop = (setting) => {
  const { tools: definitions, callTool, fix, hook, mode } = setting;
  const own = Object.fromEntries(
    definitions.map(({ name }) => [name, (input: unknown, _context: object) => callTool(name, input)]),
  );
  const shared = mode === "unnamed" ? fix(own) : undefined;
  const client = new Anthropic({ openTelemetry: false });
  return (signal) => {
    const conversationId = randomUUID();
    const tools = shared ?? fix(own, { conversation: () => conversationId });
    return converse(client, setting, (calls) =>
      Promise.all(
        calls.map(async ({ id, name, input }) => {
          try {
            await hook?.();
            return { id, isError: false, content: (await tools[name]?.(input, { signal })) ?? "" };
          } catch (error) {
            signal?.throwIfAborted();
            return { id, isError: true, content: String(error) };
          }
        }),
      ),
    );
  };
};
