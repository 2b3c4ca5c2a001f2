import { type AnyJson, asText, parseJson } from "../../base/json.js";
import { isClaude } from "../models.js";
import { BEDROCK, isCompatibleUrl } from "../providers.js";
import type { FullWire } from "../wire.js";
import { AWS_SDK } from "./account.js";
import { assemble } from "./assemble.js";
import * as client from "./client.js";
import { errors } from "./errors.js";
import { frameDecoder, frameEncoder } from "./event-stream.js";
import { isBedrockId } from "./model-id.js";
import { CONVERSE_PATH, readReply, readRequest } from "./read.js";
import { rejection } from "./rejection.js";
import * as render from "./render.js";

/** A request to count may also hold the body of an `invoke`. That is all in the model's own fields. */
function unwrap({ input }: AnyJson): AnyJson {
  const text = Buffer.from(asText(input?.invokeModel?.body), "base64").toString();
  return input?.converse ?? { additionalModelRequestFields: parseJson(text) };
}

/** Bedrock's Converse API. */
export const bedrock: FullWire = {
  provider: BEDROCK,
  path: CONVERSE_PATH,
  isPathDistinct: true,
  reader: { readRequest, readReply, decodeStream: frameDecoder(JSON.stringify), assemble },
  mock: {
    ...errors,
    ...render,
    rejection,
    binaryStream: frameEncoder(parseJson),
    counter: { endpoint: "/count-tokens", unwrap, render: (inputTokens) => ({ inputTokens }) },
  },
  client: {
    ...client,
    peer: AWS_SDK,
    isDefaultFor: (model, baseUrl) => isBedrockId(model) && !isClaude(model) && !isCompatibleUrl(baseUrl),
  },
};
