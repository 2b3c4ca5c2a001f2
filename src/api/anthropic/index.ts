import type { Wire } from "../wire.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { readReply, readRequest } from "./read.js";
import * as rejections from "./rejection.js";
import * as render from "./render.js";

export const anthropic: Wire = {
  api: "anthropic",
  endpoint: "/messages",
  counter: { endpoint: "/messages/count_tokens", render: (input_tokens) => ({ input_tokens }) },
  readRequest,
  readReply,
  assemble,
  ...client,
  ...rejections,
  ...render,
};
