import { type AnyJson, asText } from "../../base/json.js";
import { anthropic } from "../anthropic/index.js";
import { extraInput } from "../anthropic/mock.js";
import { platformClient, platformReader, platformRejection } from "../anthropic/platform.js";
import { isClaude } from "../models.js";
import { BEDROCK, BEDROCK_MANTLE } from "../providers.js";
import { badRequest } from "../rejections.js";
import type { ConnectOptions, Wire } from "../wire.js";
import { MOCK_REGION, regionInEnvironment } from "./account.js";
import { frameDecoder, frameEncoder } from "./event-stream.js";
import { errors, isBedrockId, modelRejection } from "./mock.js";

/** Bedrock's two routes to the Messages API. */

const PEER = "@anthropic-ai/bedrock-sdk";
/** Each vendor's models take a body of their own here. An ARN does not say whose model it is, and may be Claude. */
const INVOKE_PATH = /\/model\/((?=[^/]*claude|arn)[^/]+(?:\/[^/]+)?)\/invoke(?:-with-response-stream)?$/;

/** Mantle's ids have neither a geography nor a version. */
const isMantleId = (model: string): boolean => /^anthropic\.claude-(?!.*-v\d)/.test(model);

const accountOptions = ({ dummyKey }: ConnectOptions): AnyJson => ({
  apiKey: dummyKey,
  awsRegion: dummyKey ? MOCK_REGION : regionInEnvironment(),
});

const reader = platformReader(INVOKE_PATH);
const client = platformClient(
  PEER,
  (model) => isBedrockId(model) && isClaude(model) && !isMantleId(model),
  async (common, options) =>
    new (await import("@anthropic-ai/bedrock-sdk")).AnthropicBedrock({ ...common, ...accountOptions(options) }),
);

export const bedrockInvoke: Wire = {
  provider: BEDROCK,
  path: INVOKE_PATH,
  isPathDistinct: true,
  reader: {
    ...reader,
    readRequest: (body, path) => reader.readRequest({ ...body, stream: path?.endsWith("-stream") ?? true }, path),
    decodeStream: frameDecoder((event) =>
      event.chunk ? Buffer.from(asText(event.chunk.bytes), "base64").toString() : JSON.stringify(event),
    ),
  },
  mock: {
    ...anthropic.mock,
    ...errors,
    counter: undefined,
    binaryStream: frameEncoder((data) => ({ chunk: { bytes: Buffer.from(data).toString("base64") } })),
    rejection({ stream, "amazon-bedrock-guardrailConfig": _guardrail, ...body }, request, headers) {
      if (stream !== undefined) return badRequest(extraInput("stream"));
      return modelRejection(request.model) ?? platformRejection(body, request, headers);
    },
  },
  client: { ...client, bodySent: ({ stream, ...request }) => client.bodySent?.(request) },
};

export const bedrockMantle: Wire = {
  ...anthropic,
  provider: BEDROCK_MANTLE,
  // This matches only abreast's own URL for Mantle. In a log, its traffic is ordinary traffic of the Messages API.
  path: /^\/anthropic\/v1\/messages$/,
  client: {
    ...platformClient(
      PEER,
      isMantleId,
      async (common, options) =>
        new (await import("@anthropic-ai/bedrock-sdk")).AnthropicBedrockMantle({
          ...common,
          ...accountOptions(options),
        }),
    ),
    bodySent: undefined,
  },
};
