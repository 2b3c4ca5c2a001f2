import { ANTHROPIC } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { FullWire } from "../wire.js";
import { assemble } from "./assemble.js";
import { buildRequest, connect, extend } from "./client.js";
import { readReply, readRequest } from "./read.js";
import { historyRejection, rejection } from "./rejection.js";
import { renderBody, renderError, renderStream } from "./render.js";

export const anthropic: FullWire = {
  provider: ANTHROPIC,
  path: /\/messages$/,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: {
    rejection,
    historyRejection,
    renderError,
    renderBody,
    renderStream,
    counter: { endpoint: "/messages/count_tokens", render: (input_tokens) => ({ input_tokens }) },
  },
  // "anthropic/claude-…" is a router's name for the model, on its Chat Completions endpoint.
  client: {
    connect,
    buildRequest,
    extend,
    headers: { "anthropic-version": "2026-10-21" },
    isDefaultFor: (model) => /^([a-z.]+\.)?claude-/.test(model),
  },
};
