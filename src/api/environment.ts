import { appVariables, type Variables } from "./credentials.js";
import { AZURE_OPENAI, HOSTS, OPENAI, PROVIDERS, realUrl } from "./providers.js";
import type { MockPlace } from "./wire.js";

/** The variables that send an app's model requests to abreast, and that keep a mock run on this machine. */

export const DUMMY_KEY = "mock";
export const DUMMY_KEYS = Object.fromEntries(
  PROVIDERS.flatMap(({ keyVariable, signingVariables = [] }) => keyVariable ?? signingVariables).map((name) => [
    name,
    DUMMY_KEY,
  ]),
);

/** Completes a message that says that no model request came. */
export const ADDRESS_ADVICE =
  "Its client must use HTTP, not WebSocket. Where the preload does not reach, as in another language or a container, " +
  "it must also take the API's address from ANTHROPIC_BASE_URL, OPENAI_BASE_URL or a similar variable. Some clients, " +
  "such as go-openai, read none, and so call the real API. Pass such a client the variable's value as its base URL.";

/** The providers and gateways whose keys pay for models. Most of the names are those that LiteLLM reads. */
const KEY_OWNERS = `AI21 AI_GATEWAY ANTHROPIC ANTHROPIC_AWS ANTHROPIC_FOUNDRY AZURE AZURE_AI AZURE_OPENAI BASETEN
  BEDROCK_MANTLE CEREBRAS CO CODESTRAL CODEX COHERE DASHSCOPE DEEPINFRA DEEPSEEK FIREWORKS FIREWORKS_AI GOOGLE_VERTEX GROQ
  HUGGINGFACE HYPERBOLIC LITELLM_PROXY LLAMA MINIMAX MISTRAL MOONSHOT NEBIUS NOVITA NVIDIA NVIDIA_NIM OLLAMA OPENAI
  OPENAI_LIKE OPENROUTER OR PERPLEXITY PERPLEXITYAI PORTKEY SAMBANOVA TOGETHER TOGETHERAI TOGETHER_AI VERCEL_AI_GATEWAY
  WATSONX XAI ZAI`.split(/\s+/);
/** An app with several accounts numbers their keys, as in OPENAI_API_KEY_2. */
const MODEL_KEY = new RegExp(`^((${KEY_OWNERS.join("|")})_API_KEY(_\\w+)?|AZURE_(OPENAI_)?(AD_TOKEN|KEY))$`);

/** The mock takes OpenTelemetry's exports under this path, and drops them. */
export const DISCARD_PATH = "/otlp";
const COLLECTOR_SETTING = /^OTEL_EXPORTER_OTLP_(\w+_)?(ENDPOINT|HEADERS)$/;
const NO_TELEMETRY = {
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGSMITH_TRACING_V2: "false",
  LANGCHAIN_TRACING_V2: "false",
  LANGFUSE_TRACING_ENABLED: "false",
  LOGFIRE_SEND_TO_LOGFIRE: "false",
  CREWAI_TRACING_ENABLED: "false",
  CREWAI_DISABLE_TELEMETRY: "true",
  MASTRA_TELEMETRY_DISABLED: "1",
  DO_NOT_TRACK: "1",
  OTEL_SDK_DISABLED: "true",
  OTEL_TRACES_EXPORTER: "none",
  OTEL_METRICS_EXPORTER: "none",
  OTEL_LOGS_EXPORTER: "none",
};

/** An exporter that is built in code ignores the switches, and sends to a collector on this machine by default. */
function telemetryOff(url: string, own: Variables): Variables {
  const collector = url + DISCARD_PATH;
  const settings = Object.keys(own).filter((name) => COLLECTOR_SETTING.test(name));
  return {
    ...NO_TELEMETRY,
    // LangChain refuses to start with this old name set to anything else.
    LANGCHAIN_TRACING: "",
    ...Object.fromEntries(settings.map((name) => [name, name.endsWith("HEADERS") ? "" : collector])),
    OTEL_EXPORTER_OTLP_ENDPOINT: collector,
  };
}

/** A key is replaced, and not removed, so that the app starts as usual and its .env file does not bring it back. */
function withoutCredentials(place: MockPlace, own: Variables): Variables {
  const keys = Object.keys(own).filter((name) => own[name] && MODEL_KEY.test(name));
  // Without a key, Vercel's gateway is paid with this token, which the app's tools may need too.
  if (own.VERCEL_OIDC_TOKEN) keys.push("AI_GATEWAY_API_KEY");
  const withheld = Object.keys(own).filter((name) => PROVIDERS.some((provider) => provider.withheld?.test(name)));
  return Object.assign(
    Object.fromEntries([...withheld.map((name) => [name, undefined]), ...keys.map((name) => [name, DUMMY_KEY])]),
    DUMMY_KEYS,
    ...PROVIDERS.map((provider) => provider.mockVariables?.(place)),
  );
}

/** The variables that point the providers' own SDKs at abreast's `url`. */
export function baseUrlVariables(url: string, providers = PROVIDERS): Record<string, string> {
  return Object.fromEntries(
    providers.flatMap(({ urlVariables, basePath }) => urlVariables.map((name) => [name, url + basePath])),
  );
}

/** This process's environment, as an app must have it to reach abreast. A value of `undefined` is left out. */
export function appEnvironment(place: MockPlace, isMock: boolean): Variables {
  const own = appVariables();
  const hosts = HOSTS.filter((host) => !host.isSwitch || realUrl(host, own));
  const environment: Variables = {
    ...process.env,
    ...(isMock && { ...withoutCredentials(place, own), ...telemetryOff(place.url, own) }),
    ...baseUrlVariables(place.url, [...PROVIDERS, ...hosts]),
    // Foundry's client refuses this beside a base URL.
    ANTHROPIC_FOUNDRY_RESOURCE: undefined,
  };
  // JavaScript's AzureOpenAI refuses an endpoint beside OPENAI_BASE_URL. With no key either, no client can call OpenAI.
  const openAi = ["OPENAI_API_KEY", ...OPENAI.urlVariables];
  if (hosts.includes(AZURE_OPENAI) && !openAi.some((name) => own[name]))
    for (const name of openAi) environment[name] = undefined;
  return environment;
}
