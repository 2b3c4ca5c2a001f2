import { homedir } from "node:os";
import { join } from "node:path";
import type { MockPlace } from "../wire.js";

/** Where Google's SDKs and Gemini CLI find credentials, and what they find there against the mock. */

export const TOKEN_PATH = "/google/token";
export const MOCK_TOKEN = { access_token: "mock", token_type: "Bearer", expires_in: 86_400 };

/** The keys are set, and not only removed, so that an app's .env file does not bring the real ones back. */
function mockVariables({ url, temporaryPath }: MockPlace): Record<string, string> {
  const emptyFolder = temporaryPath();
  return {
    GOOGLE_API_KEY: "mock",
    GOOGLE_GENERATIVE_AI_API_KEY: "mock",
    GOOGLE_GENAI_USE_VERTEXAI: "false",
    // Vertex AI's clients insist on signing in. This kind of credential names the server that gives its tokens.
    GOOGLE_APPLICATION_CREDENTIALS: temporaryPath({
      type: "external_account_authorized_user",
      token_url: url + TOKEN_PATH,
      client_id: "mock",
      client_secret: "mock",
      refresh_token: "mock",
    }),
    // Without a project, they would ask gcloud and the machine's metadata server for one.
    GOOGLE_CLOUD_PROJECT: process.env.GOOGLE_CLOUD_PROJECT || "mock",
    CLOUDSDK_CONFIG: emptyFolder,
    // A Gemini CLI that is logged in ignores the base URL. Its login is in its home folder, or in the keychain.
    GEMINI_CLI_HOME: emptyFolder,
    GEMINI_FORCE_FILE_STORAGE: "true",
  };
}

function credentialFiles(): string[] {
  const { GOOGLE_APPLICATION_CREDENTIALS, CLOUDSDK_CONFIG, APPDATA, GEMINI_CLI_HOME } = process.env;
  const gcloud = CLOUDSDK_CONFIG || join(APPDATA || join(homedir(), ".config"), "gcloud");
  return [
    GOOGLE_APPLICATION_CREDENTIALS || join(gcloud, "application_default_credentials.json"),
    ...["oauth_creds.json", ".env"].map((name) => join(GEMINI_CLI_HOME || homedir(), ".gemini", name)),
  ];
}

export const GOOGLE_ACCOUNT = {
  // Other GOOGLE_ variables, such as a key for Maps, may be for the agent's tools.
  withheld:
    /^(GEMINI_(API_KEY|DEFAULT_AUTH|CLI_(USE_COMPUTE|CUSTOM_HEADERS))|GOOGLE_(API_KEY|GENAI_(API_KEY|USE_)|VERTEX_(API_KEY|CREDENTIALS)|(CLOUD|OAUTH)_ACCESS_TOKEN|(APPLICATION_)?CREDENTIALS)|VERTEX(AI)?_CREDENTIALS|CLOUDSDK_AUTH_)/i,
  mockVariables,
  credentialFiles,
  keyVariable: "GEMINI_API_KEY",
  signInAdvice: "Set GEMINI_API_KEY, or for Vertex AI set GOOGLE_GENAI_USE_VERTEXAI=true and sign in to Google Cloud.",
};
