import { renderError } from "../openai.js";
import type { Wire } from "../wire.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { readReply, readRequest } from "./read.js";
import { rejection } from "./rejection.js";
import * as render from "./render.js";
import { optionalUsage } from "./usage.js";

export const openAiChat: Wire = {
  api: "openai-chat",
  endpoint: "/chat/completions",
  readRequest,
  readReply,
  assemble,
  optionalUsage,
  ...client,
  rejection,
  historyRejection: () => null,
  renderError,
  ...render,
};
