import { renderError } from "../openai.js";
import type { Wire } from "../wire.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { readReply, readRequest } from "./read.js";
import * as rejections from "./rejection.js";
import * as render from "./render.js";

export const openAiResponses: Wire = {
  api: "openai-responses",
  endpoint: "/responses",
  counter: {
    endpoint: "/responses/input_tokens",
    render: (input_tokens) => ({ object: "response.input_tokens", input_tokens }),
  },
  readRequest,
  readReply,
  assemble,
  ...client,
  ...rejections,
  renderError,
  ...render,
};
