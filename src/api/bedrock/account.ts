import { mkdirSync, writeFileSync } from "node:fs";
import { devNull, homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { MockPlace } from "../agent-request.js";

/** Where the AWS SDKs find a user's credentials and region. */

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
