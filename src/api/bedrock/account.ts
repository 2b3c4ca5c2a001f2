import { mkdirSync, writeFileSync } from "node:fs";
import type { IncomingHttpHeaders } from "node:http";
import { devNull, homedir } from "node:os";
import { delimiter, join } from "node:path";
import { InputError, messageOf } from "../../base/errors.js";
import { type AnyJson, asText } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { requirePeer } from "../clients.js";
import type { AgentRequest, MockPlace } from "../wire.js";

/** Where the AWS SDKs find a user's credentials and region, and how the proxy signs a request again with them. */

export const AWS_SDK = "@aws-sdk/client-bedrock-runtime";
export const MOCK_REGION = "us-east-1";

export function regionInEnvironment(): string | undefined {
  return process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined;
}

/**
 * boto3 prefers an API key to other credentials, but sends one only over HTTPS. This addition to its model of the
 * service makes it sign with the dummy access key instead. It returns the folder for AWS_DATA_PATH.
 */
function signingOnlyModel({ temporaryPath }: MockPlace): string {
  const root = temporaryPath();
  const folder = join(root, "bedrock-runtime", "2023-09-30");
  const extras = { version: 1, merge: { metadata: { auth: ["aws.auth#sigv4"] } } };
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, "service-2.sdk-extras.json"), JSON.stringify(extras));
  } catch {
    // Other agents must work without a temporary folder.
  }
  return root;
}

export const AWS_ACCOUNT = {
  // Credentials, and the settings with which an SDK ignores or refuses the gateway's URL. An app's other settings stay.
  withheld:
    /^AWS_(ACCESS_KEY|SECRET_|SESSION_TOKEN|SECURITY_TOKEN|BEARER_TOKEN_|(DEFAULT_)?PROFILE|ROLE_|WEB_IDENTITY_|CONTAINER_|CREDENTIAL_|IGNORE_CONFIGURED_|USE_(FIPS|DUALSTACK)_)/,
  signingVariables: ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
  signInAdvice: "Set AWS_BEARER_TOKEN_BEDROCK to a Bedrock API key, or sign in as you would for the AWS CLI.",
  mockVariables: (place: MockPlace): Record<string, string> => ({
    AWS_BEARER_TOKEN_BEDROCK: "mock",
    AWS_DATA_PATH: [signingOnlyModel(place), process.env.AWS_DATA_PATH].filter(Boolean).join(delimiter),
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_CONFIG_FILE: devNull,
    BOTO_CONFIG: devNull,
    // Otherwise an SDK on an EC2 instance could still find that instance's role.
    AWS_EC2_METADATA_DISABLED: "true",
    // The region may have been in the config file. The JavaScript SDK reads the first name, and boto3 the second.
    AWS_REGION: regionInEnvironment() ?? MOCK_REGION,
    AWS_DEFAULT_REGION: regionInEnvironment() ?? MOCK_REGION,
  }),
  credentialFiles: (): string[] => [
    process.env.AWS_SHARED_CREDENTIALS_FILE || join(homedir(), ".aws", "credentials"),
    process.env.AWS_CONFIG_FILE || join(homedir(), ".aws", "config"),
  ],
};

const SIGV4 =
  /^AWS4-HMAC-SHA256 Credential=[^/]+\/\d{8}\/([a-z\d-]+)\/([a-z-]+)\/aws4_request, ?SignedHeaders=([^,]+), ?Signature=(\w+)$/;
const WAY_OUT =
  'Give both the same credentials, as with eval "$(aws configure export-credentials --format env)", or set AWS_BEARER_TOKEN_BEDROCK to a Bedrock API key.';

function signatureIn({ authorization }: IncomingHttpHeaders) {
  const [, region, service, names, value] = SIGV4.exec(asText(authorization)) ?? [];
  return region && names ? { region, service, names: names.split(";"), value } : undefined;
}

/** A signature names its region. With an API key, only the host did, and that is now abreast's. */
export function regionOf({ headers }: AgentRequest): string {
  const region = signatureIn(headers)?.region ?? regionInEnvironment();
  if (region) return region;
  throw new InputError("The app's request to Bedrock does not say which region it is for. Set AWS_REGION.");
}

const signers = new Map<string, Promise<AnyJson>>();

/** The SDK finds the user's credentials, and renews them. */
async function signerFor(region: string): Promise<AnyJson> {
  requirePeer(AWS_SDK, "Passing on a request that is signed with AWS credentials");
  const { BedrockRuntimeClient } = await import("@aws-sdk/client-bedrock-runtime");
  return new BedrockRuntimeClient({ region }).config.signer();
}

/**
 * A signature covers the host, so it must be made again. abreast first makes the app's own signature, to prove that
 * both have the same credentials. So no request is ever billed to an account that its sender could not use.
 */
export async function signAgain(request: AgentRequest, url: URL): Promise<IncomingHttpHeaders> {
  const { method, headers, body } = request;
  const sent = signatureIn(headers);
  if (!sent) return {};
  const signer = await getOrAdd(signers, sent.region, () => signerFor(sent.region));
  const sign = async (to: URL, names: string[], signingDate?: Date): Promise<IncomingHttpHeaders> => {
    const signed = names.map((name) => [name, name === "host" || name === ":authority" ? to.host : headers[name]]);
    const query = Object.fromEntries(to.searchParams);
    const message = { method, path: to.pathname, query, headers: Object.fromEntries(signed), body };
    // The signer adds the body's hash as a header, which other SDKs do not.
    const unsignableHeaders = new Set(names.includes("x-amz-content-sha256") ? [] : ["x-amz-content-sha256"]);
    const options = { signingDate, signingService: sent.service, signableHeaders: new Set(names), unsignableHeaders };
    try {
      return (await signer.sign(message, options)).headers;
    } catch (error) {
      throw new InputError(`abreast must sign the app's requests again, and cannot: ${messageOf(error)}. ${WAY_OUT}`);
    }
  };
  const sentAt = new Date(asText(headers["x-amz-date"]).replace(/^(.{4})(..)(.{5})(..)/, "$1-$2-$3:$4:"));
  const asSent = await sign(new URL(`http://${headers.host}${request.url}`), sent.names, sentAt);
  if (signatureIn(asSent)?.value !== sent.value) {
    throw new InputError(
      `abreast must sign the app's requests again, and the app has other AWS credentials than abreast. ${WAY_OUT}`,
    );
  }
  return sign(
    url,
    sent.names.map((name) => (name === ":authority" ? "host" : name)),
  );
}
