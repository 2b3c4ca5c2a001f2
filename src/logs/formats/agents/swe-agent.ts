import { type AnyJson, parseJson, records } from "../../../base/json.js";
import type { LogFormat } from "../../format.js";
import { readHistory } from "../messages.js";

/** SWE-agent's .traj file. Its history is in the form of Chat Completions, but one result lists the ids of all its calls. */

const asMessages = (message: AnyJson): AnyJson[] =>
  Array.isArray(message.tool_call_ids)
    ? message.tool_call_ids.map((tool_call_id: unknown) => ({ ...message, tool_call_id }))
    : [message];

export const sweAgent: LogFormat = {
  name: "SWE-agent trajectory",
  keys: ["trajectory"],
  recognises: (value) => Array.isArray(value?.trajectory) && Array.isArray(value.history),
  reader: (reading) => ({
    take({ history, replay_config: given }, place) {
      // Newer versions save the settings as text.
      const config = typeof given === "string" ? parseJson(given) : given;
      // A demonstration is an example in the prompt, and not the model's work.
      const own = records(history).filter((message) => !message.is_demo);
      readHistory(reading, { model: config?.agent?.model?.name }, own.flatMap(asMessages), place);
    },
  }),
};
