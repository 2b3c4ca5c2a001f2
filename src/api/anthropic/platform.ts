import { unescape as percentDecode } from "node:querystring";
import { type AnyJson, asText } from "../../base/json.js";
import { CLAUDE_ON_VERTEX } from "../providers.js";
import { badRequest } from "../rejections.js";
import type { ConnectOptions, Reader, Wire, WireClient, WireMock } from "../wire.js";
import { anthropic, connect, QUIET } from "./index.js";
import { extraInput, OLD_VERSION } from "./mock.js";

/** The cloud platforms serve the Messages API with the model in the path, and the version and betas in the body. */

/** `pattern` captures the model. */
export function modelInPath(pattern: RegExp, path = ""): string | undefined {
  const model = pattern.exec(path)?.[1];
  return model && percentDecode(model);
}

/** The built-in loop's own requests have no path, and name the model in their body. */
export function platformReader(pattern: RegExp): Reader {
  const { reader } = anthropic;
  return {
    ...reader,
    readRequest: (body, path) => reader.readRequest({ ...body, model: modelInPath(pattern, path) ?? body.model }),
  };
}

/** The platforms' own names for the old version are "bedrock-2023-05-31" and "vertex-2023-10-16". */
const versionOf = (given: unknown): string => (/^(bedrock|vertex)-/.test(asText(given)) ? OLD_VERSION : asText(given));

export const platformRejection: WireMock["rejection"] = (body, request, headers) => {
  const { anthropic_version: version, anthropic_beta: betas, user_profile_id, model, ...fields } = body;
  if (!asText(version)) return badRequest("anthropic_version: Field required");
  if (model !== undefined) return badRequest(extraInput("model"));
  const asHeaders = {
    "anthropic-version": versionOf(version),
    "anthropic-beta": [betas, headers["anthropic-beta"]].join(),
  };
  return anthropic.mock.rejection({ ...fields, model: request.model }, request, asHeaders);
};

/** `open` makes the platform's SDK client, from the options that all of Anthropic's clients take. */
export function platformClient(
  peer: string,
  isDefaultFor: WireClient["isDefaultFor"],
  open: (common: AnyJson, options: ConnectOptions) => Promise<AnyJson>,
): WireClient {
  const { client } = anthropic;
  return {
    ...client,
    peer,
    isDefaultFor,
    bodySent: ({ model, ...fields }) => ({ ...fields, anthropic_version: client.headers?.["anthropic-version"] }),
    async connect(options) {
      const common = { ...QUIET, baseURL: options.baseUrl, fetch: options.fetch };
      return connect({ client: options.client ?? (await open(common, options)) });
    },
  };
}

const VERTEX_PATH = /\/publishers\/anthropic\/models\/(?!count-tokens:)([^/]+):(?:streamR|r)awPredict$/;
/** Without an auth client, the SDK looks for the user's credentials. */
const NO_ACCOUNT = { region: "global", projectId: "mock", authClient: { getRequestHeaders: () => new Headers() } };

/** Claude on Vertex AI. */
export const vertex: Wire = {
  provider: CLAUDE_ON_VERTEX,
  path: VERTEX_PATH,
  isPathDistinct: true,
  reader: platformReader(VERTEX_PATH),
  mock: {
    ...anthropic.mock,
    rejection: platformRejection,
    counter: { endpoint: "/count-tokens:rawPredict", render: (input_tokens) => ({ input_tokens }) },
  },
  client: platformClient(
    "@anthropic-ai/vertex-sdk",
    (model) => /^claude-.*@/.test(model),
    async (common, { dummyKey }) =>
      new (await import("@anthropic-ai/vertex-sdk")).AnthropicVertex({ ...common, ...(dummyKey && NO_ACCOUNT) }),
  ),
};
