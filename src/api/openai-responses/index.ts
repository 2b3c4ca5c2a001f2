import { isOpenAiModel } from "../models.js";
import { connectOpenAi, thinkingProblem } from "../openai/client.js";
import { renderError } from "../openai/render.js";
import { OPENAI } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { FullWire, WireClient, WireMock } from "../wire.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { readReply, readRequest } from "./read.js";
import * as rejections from "./rejection.js";
import * as render from "./render.js";

const counter: WireMock["counter"] = {
  endpoint: "/responses/input_tokens",
  render: (input_tokens) => ({ object: "response.input_tokens", input_tokens }),
};

const connect: WireClient["connect"] = (options) => connectOpenAi(options, (sdk) => sdk.responses);

export const openAiResponses: FullWire = {
  provider: OPENAI,
  path: /\/responses$/,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: { ...rejections, ...render, renderError, counter },
  client: { ...client, connect, thinkingProblem, isDefaultFor: isOpenAiModel },
};
