import { badRequest } from "../rejections.js";
import type { Rejection } from "../wire.js";

/** A model's id is VENDOR.NAME or an ARN. An inference profile's id has a geography before that. */

const GEOGRAPHY = "(global|us|us-gov|eu|apac|au|ca|in|jp)";
const VENDOR =
  "(ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshot(ai)?|nvidia|openai|qwen|writer|xai|zai)";
const BEDROCK_ID = new RegExp(`^(arn:aws[a-z-]*:bedrock:|(${GEOGRAPHY}\\.)?${VENDOR}\\.)`);
const WITHOUT_VENDOR = new RegExp(`^${GEOGRAPHY}\\.[^.]*$`);

export function isBedrockId(model: string): boolean {
  return BEDROCK_ID.test(model);
}

/** The mock takes a model's plain name, because an agent gets that from the scenario, and it has no list of models. */
export function modelRejection(model: string): Rejection | null {
  return WITHOUT_VENDOR.test(model) ? badRequest("The provided model identifier is invalid.") : null;
}
