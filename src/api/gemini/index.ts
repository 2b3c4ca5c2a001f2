import { field } from "../../base/json.js";
import { GEMINI, GEMINI_ON_VERTEX, isCompatibleUrl } from "../providers.js";
import { decodeStream } from "../reading.js";
import type { FullWire, Wire, WireMock } from "../wire.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { readReply, readRequest } from "./read.js";
import { rejection } from "./rejection.js";
import * as render from "./render.js";
import { SHARED_CLIENT } from "./shared-client.js";

const counter: WireMock["counter"] = {
  endpoint: ":countTokens",
  unwrap: (body) => field(body, "generateContentRequest"),
  render: (totalTokens) => ({ totalTokens }),
};

/** A name such as "google/gemini-…" means Chat Completions. */
const isDefaultFor = (model: string, baseUrl?: string): boolean =>
  /^((.*\/)?models\/)?gemini-/.test(model) && !isCompatibleUrl(baseUrl);

export const gemini: FullWire = {
  provider: GEMINI,
  path: /\/(?:models|tunedModels)\/[^/]+:(?:streamG|g)enerateContent$/,
  isPathDistinct: true,
  reader: { readRequest, readReply, decodeStream, assemble },
  mock: { rejection, ...render, counter },
  client: { ...SHARED_CLIENT, ...client, isDefaultFor },
};

export const geminiOnVertex: Wire = {
  ...gemini,
  provider: GEMINI_ON_VERTEX,
  path: /\/(?:publishers\/[^/]+\/models|endpoints)\/[^/]+:(?:streamG|g)enerateContent$/,
};
