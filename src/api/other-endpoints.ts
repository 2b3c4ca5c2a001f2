import { createHash, randomUUID } from "node:crypto";
import { type AnyJson, asCount, asText, canonical, digest, field, isRecord } from "../base/json.js";
import { DISCARD_PATH } from "./environment.js";
import { MOCK_TOKEN, TOKEN_PATH } from "./gemini/account.js";
import { listIn } from "./gemini/read.js";
import { MOCK_CREATED, renderUsage } from "./openai/shared.js";
import { plainUsage, type Usage } from "./usage.js";

/** An agent may also send a provider requests that are not model requests, such as for images or embeddings. */

/** These are free: token counting, moderation, stored conversations, cancelling, and a client's own /api/ calls. */
const FREE_PATH =
  /\/(count[_-]tokens(:rawPredict)?|input_tokens|moderations|cancel)$|\/conversations(\/|$)|^\/api\/|:(count|compute)Tokens$/;

export function mayBeBilled(method: string | undefined, path: string): boolean {
  return method === "POST" && !FREE_PATH.test(path);
}

export function readOtherResponse(body: AnyJson): { model: string; usage: Usage | null } {
  const input = asCount(body?.usage?.input_tokens ?? body?.usage?.prompt_tokens);
  const output = asCount(body?.usage?.output_tokens ?? body?.usage?.completion_tokens) ?? 0;
  return { model: asText(body?.model), usage: input === null ? null : plainUsage(input, output) };
}

const CACHES_PATH = "/cachedContents";

/** Gemini lets an app store its tools, its system prompt and the start of a history, and then name them in a request. */
export class CachedContents {
  private readonly byName = new Map<unknown, AnyJson>();

  /** Takes any request to another endpoint, with its response. */
  note(path: string, sent: AnyJson, response: AnyJson): void {
    if (path.endsWith(CACHES_PATH) && response?.name) this.byName.set(response.name, sent);
  }

  /** Returns a model request's body as the model sees it. */
  expand(body: AnyJson): AnyJson {
    const cached = this.byName.get(field(body, "cachedContent"));
    return cached
      ? { ...cached, ...body, contents: [...listIn(cached, "contents"), ...listIn(body, "contents")] }
      : body;
  }
}

const DIMENSIONS = { usual: 1536, large: 3072, max: 16_384 };
const MAX_INPUTS = 2048;
const MODERATED =
  "harassment harassment/threatening hate hate/threatening illicit illicit/violent self-harm self-harm/instructions self-harm/intent sexual sexual/minors violence violence/graphic";

/** A list of numbers is one input, given as tokens. */
function embeddingInputs({ input }: AnyJson): unknown[] {
  return Array.isArray(input) && typeof input[0] !== "number" ? input.slice(0, MAX_INPUTS) : [input];
}

/** Equal inputs get equal vectors of length 1. The vectors mean nothing. */
function vectorOf(input: unknown, asked: unknown, usual: number): Float32Array {
  const length = Math.min(Math.floor(asCount(asked) || usual), DIMENSIONS.max);
  const signs = createHash("shake128", { outputLength: length }).update(canonical(input)).digest();
  return Float32Array.from(signs, (byte) => (byte & 1 ? 1 : -1) / Math.sqrt(length));
}

function geminiEmbedding(request: AnyJson): AnyJson {
  return { values: [...vectorOf(request.content?.parts, field(request, "outputDimensionality"), DIMENSIONS.large)] };
}

function embeddings(body: AnyJson): AnyJson {
  const usual = /large/.test(asText(body.model)) ? DIMENSIONS.large : DIMENSIONS.usual;
  const data = embeddingInputs(body).map((input, index) => {
    const vector = vectorOf(input, body.dimensions, usual);
    const embedding = body.encoding_format === "base64" ? Buffer.from(vector.buffer).toString("base64") : [...vector];
    return { object: "embedding", index, embedding };
  });
  return { object: "list", model: body.model, data, usage: { prompt_tokens: data.length, total_tokens: data.length } };
}

function moderations(body: AnyJson): AnyJson {
  const each = (value: unknown): AnyJson => Object.fromEntries(MODERATED.split(" ").map((name) => [name, value]));
  const result = {
    flagged: false,
    categories: each(false),
    category_scores: each(0),
    category_applied_input_types: each([]),
  };
  // The parts of one input, such as a text and an image, get one result.
  const count = embeddingInputs(body).filter((input) => typeof input === "string").length || 1;
  return { id: "modr-mock", model: body.model ?? "omni-moderation-latest", results: Array(count).fill(result) };
}

/** The mock finds its place from the history, so its compaction leaves that as it is. */
function compaction(output: unknown[]): AnyJson {
  const usage = renderUsage(plainUsage(0, 0), "input_tokens", "output_tokens");
  return { id: "resp_mock_compaction", object: "response.compaction", created_at: MOCK_CREATED, output, usage };
}

/** An entry in a list of models, with both Anthropic's fields and OpenAI's. */
const modelEntry = (id: string): AnyJson => ({
  id,
  object: "model",
  type: "model",
  display_name: id,
  created: 0,
  created_at: "1970-01-01T00:00:00Z",
  owned_by: "mock",
});

/** The mock's answer to a request that apps commonly make beside their model requests, if this is one. */
export function mockOtherResponse(method: string, path: string, body: AnyJson, models: readonly string[]): AnyJson {
  const [isModelsPath, model] = /\/models(?:\/(.+))?$/.exec(path) ?? [];
  if (method === "GET" && isModelsPath)
    return model ? modelEntry(model) : { object: "list", data: models.map(modelEntry), has_more: false };
  if (path === TOKEN_PATH) return MOCK_TOKEN;
  if (path.startsWith(DISCARD_PATH)) return {};
  // A conversation that begins with items would hold a history that the mock has not seen.
  if (method === "POST" && path.endsWith("/conversations") && !body?.items?.length)
    return { id: `conv_${randomUUID()}`, object: "conversation", created_at: MOCK_CREATED, metadata: body?.metadata };
  if (method === "DELETE" && path.includes(`${CACHES_PATH}/`)) return {};
  if (method !== "POST" || !isRecord(body)) return undefined;
  if (path.endsWith(CACHES_PATH)) return { name: `cachedContents/${digest(canonical(body))}`, model: body.model };
  if (path.endsWith("/responses/compact") && Array.isArray(body.input)) return compaction(body.input);
  if (path.endsWith("/embeddings")) return embeddings(body);
  if (path.endsWith(":embedContent")) return { embedding: geminiEmbedding(body) };
  if (path.endsWith(":batchEmbedContents"))
    return { embeddings: listIn(body, "requests").slice(0, MAX_INPUTS).map(geminiEmbedding) };
  return path.endsWith("/moderations") ? moderations(body) : undefined;
}
