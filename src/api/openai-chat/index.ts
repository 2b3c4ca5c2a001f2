import { connectOpenAi, thinkingProblem } from "../openai/client.js";
import { renderError } from "../openai/render.js";
import { OPENAI } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { FullWire, WireClient } from "../wire.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { readReply, readRequest } from "./read.js";
import { rejection } from "./rejection.js";
import * as render from "./render.js";
import { optionalUsage } from "./usage.js";

const connect: WireClient["connect"] = (options) => connectOpenAi(options, (sdk) => sdk.chat.completions);

export const openAiChat: FullWire = {
  provider: OPENAI,
  path: /\/chat\/completions$/,
  reader: { readRequest, readReply, decodeStream, assemble, optionalUsage },
  mock: { rejection, ...render, renderError },
  client: { ...client, connect, thinkingProblem, isDefaultFor: () => false },
};
