import { InputError } from "../base/errors.js";
import { AWS_ACCOUNT, regionOf, signAgain } from "./bedrock/account.js";
import { GOOGLE_ACCOUNT } from "./gemini/account.js";
import type { AgentRequest, Provider } from "./wire.js";

const joinUrl = (baseUrl: string, path: string): string => baseUrl.replace(/\/+$/, "") + path;

export const ANTHROPIC: Provider = {
  name: "Anthropic",
  withheld:
    /^(ANTHROPIC_(\w+_(KEY|TOKEN|TOKEN_FILE|SECRET)|PROFILE|CONFIG_DIR|CUSTOM_HEADERS|FEDERATION_RULE_ID)|CLAUDE_CODE_OAUTH_\w*TOKEN)$/,
  keyVariable: "ANTHROPIC_API_KEY",
  urlVariables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"],
  defaultUrl: "https://api.anthropic.com",
  basePath: "",
  // The Vercel AI SDK expects this base URL to end in /v1, so the /v1 may be in the base, in the path or in neither.
  urlFor: (baseUrl, path) => baseUrl.replace(/(\/v1(\/messages)?)?\/*$/, "") + path.replace(/^(?=\/messages)/, "/v1"),
};

export const OPENAI: Provider = {
  name: "OpenAI",
  withheld: /^OPENAI_((\w+_)?(KEY|TOKEN|SECRET)|CUSTOM_HEADERS)$/,
  keyVariable: "OPENAI_API_KEY",
  urlVariables: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
  defaultUrl: "https://api.openai.com/v1",
  basePath: "/v1",
  urlFor: (baseUrl, path) => joinUrl(baseUrl, path.replace(/^\/v1(?=\/)/, "")),
};

export const GEMINI: Provider = {
  name: "Google Gemini",
  ...GOOGLE_ACCOUNT,
  urlVariables: ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE", "GOOGLE_BASE_URL"],
  defaultUrl: "https://generativelanguage.googleapis.com",
  otherPaths: /^(\/upload)?\/v1(alpha|beta)\/|^(\/v1)?\/models\/[^/]+:[a-z]+[A-Z]\w+$/,
  basePath: "",
  // LiteLLM expects its base URL to end in the version, so that may be in the base, in the path or in neither.
  urlFor: (baseUrl, path) => baseUrl.replace(/(\/v1beta)?\/*$/, "") + path.replace(/^(?=\/models\/)/, "/v1beta"),
};

/** Vertex AI has a host for each location, which a request's path names. */
function vertexOrigin({ path }: AgentRequest): string {
  const location = /\/locations\/([a-z\d-]+)\//.exec(path)?.[1] ?? "global";
  if (location === "us" || location === "eu") return `https://aiplatform.${location}.rep.googleapis.com`;
  return `https://${location === "global" ? "" : `${location}-`}aiplatform.googleapis.com`;
}

export const GEMINI_ON_VERTEX: Provider = {
  name: GEMINI.name,
  urlVariables: ["GOOGLE_VERTEX_BASE_URL", "VERTEXAI_API_BASE"],
  defaultUrl: vertexOrigin,
  otherPaths: /^\/v1beta1\/|\/publishers\/google\//,
  basePath: "",
  urlFor: joinUrl,
};

export const CLAUDE_ON_VERTEX: Provider = {
  name: ANTHROPIC.name,
  withheld: ANTHROPIC.withheld,
  mockVariables: () => ({
    ANTHROPIC_VERTEX_PROJECT_ID: process.env.ANTHROPIC_VERTEX_PROJECT_ID || "mock",
    CLOUD_ML_REGION: process.env.CLOUD_ML_REGION || "global",
  }),
  signInAdvice: "Run gcloud auth application-default login, or set GOOGLE_APPLICATION_CREDENTIALS.",
  urlVariables: ["ANTHROPIC_VERTEX_BASE_URL"],
  defaultUrl: (request) => `${vertexOrigin(request)}/v1`,
  otherPaths: /\/publishers\/anthropic\//,
  basePath: "/v1",
  urlFor: OPENAI.urlFor,
};

export const BEDROCK: Provider = {
  name: "Amazon Bedrock",
  ...AWS_ACCOUNT,
  urlVariables: ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL", "AWS_BEDROCK_RUNTIME_ENDPOINT"],
  impliedUrl: (variables) => variables.AWS_ENDPOINT_URL,
  defaultUrl: (request) => `https://bedrock-runtime.${regionOf(request)}.amazonaws.com`,
  otherPaths: /^\/(model|guardrail[\w-]*|async-invoke)(\/|$)/,
  authorize: signAgain,
  basePath: "",
  urlFor: joinUrl,
};

export const BEDROCK_MANTLE: Provider = {
  name: BEDROCK.name,
  withheld: BEDROCK.withheld,
  signInAdvice: BEDROCK.signInAdvice,
  urlVariables: ["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"],
  defaultUrl: (request) => `https://bedrock-mantle.${regionOf(request)}.api.aws/anthropic`,
  otherPaths: /^\/anthropic\//,
  authorize: signAgain,
  basePath: "/anthropic",
  urlFor: (baseUrl, path) => joinUrl(baseUrl, path.replace(/^\/anthropic/, "")),
};

export const PROVIDERS = [ANTHROPIC, OPENAI, GEMINI, BEDROCK, BEDROCK_MANTLE, CLAUDE_ON_VERTEX, GEMINI_ON_VERTEX];
export const PROVIDER_NAMES = [...new Set(PROVIDERS.map(({ name }) => name))];

/** The address that an app's variables give for a provider's real API, if they give one. */
export function realUrl({ urlVariables, impliedUrl }: Provider, variables: NodeJS.Dict<string>): string | undefined {
  return urlVariables.map((name) => variables[name]).find(Boolean) ?? (impliedUrl?.(variables) || undefined);
}

/**
 * Another host of the providers' APIs, which has a URL variable of its own. abreast gives that variable a path of its
 * own too, so a request shows where it was meant to go.
 */
function otherHost(variable: string, more: Partial<Host> = {}): Host {
  const basePath = `/via/${variable}`;
  return {
    name: variable,
    urlVariables: [variable],
    basePath,
    urlFor: (baseUrl, path) => joinUrl(baseUrl, path.slice(basePath.length)),
    defaultUrl() {
      throw new InputError(`abreast does not know where to send the app's request. Set ${variable} to the real API.`);
    },
    authorize: signAgain,
    ...more,
  };
}

export interface Host extends Provider {
  /** Apps choose their client by whether its variable is set, so abreast sets it only for an app that has it. */
  isSwitch?: true;
}

export const AZURE_OPENAI = otherHost("AZURE_OPENAI_ENDPOINT", {
  isSwitch: true,
  impliedUrl: ({ AZURE_OPENAI_API_INSTANCE_NAME: name }) => name && `https://${name}.openai.azure.com`,
  // JavaScript's AzureOpenAI prefers OPENAI_BASE_URL to its own variable. It then has /v1 in place of /openai.
  urlFor: (baseUrl, path) => joinUrl(baseUrl, path.replace(/^\/via\/\w+/, "").replace(/^\/v1(?=\/)/, "/openai")),
});

export const HOSTS = [
  AZURE_OPENAI,
  ...["AZURE_OPENAI_BASE_PATH", "AZURE_API_BASE", "AZURE_AI_API_BASE"].map((name) =>
    otherHost(name, { isSwitch: true }),
  ),
  ...["OPENROUTER_BASE_URL", "OPENROUTER_API_BASE"].map((name) =>
    otherHost(name, { defaultUrl: "https://openrouter.ai/api/v1" }),
  ),
  otherHost("ANTHROPIC_FOUNDRY_BASE_URL", {
    impliedUrl: ({ ANTHROPIC_FOUNDRY_RESOURCE: name }) => name && `https://${name}.services.ai.azure.com/anthropic`,
  }),
  ...["ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_GOOGLE_CLOUD_BASE_URL", "AWS_BEDROCK_BASE_URL"].map((name) =>
    otherHost(name),
  ),
];

/** The other host that a request was meant for, if any. */
export function hostOf({ path, url }: AgentRequest, variables: NodeJS.Dict<string>): Host | undefined {
  const isAzure = /^\/v1\/.*[?&]api-version=/.test(url) && !realUrl(OPENAI, variables);
  return isAzure ? AZURE_OPENAI : HOSTS.find(({ basePath }) => path.startsWith(`${basePath}/`));
}

/** The key or token in a request. A signature counts as one. */
export function credentialOf({ headers, url }: AgentRequest): string | undefined {
  const sent = headers["x-api-key"] ?? headers["api-key"] ?? headers["x-goog-api-key"] ?? headers.authorization;
  return sent ? String(sent).replace(/^Bearer /i, "") : /[?&]key=([^&]+)/.exec(url)?.[1];
}

/** Whether a base URL has the form that this provider's SDKs take. */
export function fitsUrl(provider: Provider, baseUrl: string): boolean {
  return (provider === OPENAI) === isCompatibleUrl(baseUrl);
}

/** Finds the provider of a request that is not a model request, and so has no wire. */
export function providerOf({ path, headers }: AgentRequest): Provider {
  const byPath = PROVIDERS.find(({ otherPaths }) => otherPaths?.test(path));
  return byPath ?? ("anthropic-version" in headers ? ANTHROPIC : OPENAI);
}

/** The span attributes for the service tier. OpenTelemetry defines them only under a provider's name. */
export const TIER_ATTRIBUTES = ["openai.response.service_tier", "gen_ai.openai.response.service_tier"];

/** Whether a base URL ends as OpenAI's SDK wants it. Other providers serve Chat Completions at such URLs. */
export function isCompatibleUrl(baseUrl = ""): boolean {
  return /\/(v1|openai|openapi)\/*$/.test(baseUrl);
}
