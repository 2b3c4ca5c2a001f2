import { hash } from "node:crypto";
import type { Habit } from "../habits.js";
import { geminiTraits } from "../models.js";
import { badRequest, type Pairing, pairingFault } from "../rejections.js";
import { partsOf } from "../turns.js";
import type { ApiRequest, MockReply, Rejection, Turn } from "../wire.js";

/** The rules for a request's history and tools, which both of Gemini's APIs have. The words are generateContent's. */

/** Gemini takes these in place of a signature. The field holds bytes, so some clients encode them. */
export const SKIP_SIGNATURES = ["skip_thought_signature_validator", "context_engineering_is_the_way_to_go"].flatMap(
  (text) => [text, btoa(text), btoa(text).replace(/=+$/, "")],
);

/** Hexadecimal is also Base64, and stays the same when an SDK decodes it and encodes it again. */
const signatureFor = (serial: string): string => hash("sha1", serial);

export function signatureOf({ thinking, habit, calls, serial }: MockReply): string | undefined {
  return calls.length && (thinking || habit === "extra-fields") ? signatureFor(serial) : undefined;
}

const WRONG_COUNT =
  "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.";

/** Ids are optional, so the API only counts. */
const PAIRING: Pairing<string> = {
  due: "in one message",
  keyOf: () => "",
  unanswered: () => WRONG_COUNT,
  answeredTwice: () => WRONG_COUNT,
  unasked: () => "Please ensure that function response turn comes immediately after a function call turn.",
};

/** Only the steps since the user last wrote are checked, and of each only its first call. */
function signatureProblem(turns: readonly Turn[]): string | undefined {
  const start = turns.findLastIndex(
    ({ role, parts }) => role === "user" && parts.some(({ type }) => type !== "result"),
  );
  for (const [index, { parts }] of turns.entries()) {
    const place = index > start ? parts.findIndex(({ type }) => type === "call") : -1;
    const call = parts[place];
    if (call?.type !== "call") continue;
    const signatures = partsOf(parts.slice(0, place), "thinking").flatMap(({ signature }) => signature || []);
    if (!signatures.length) {
      return (
        "Function call is missing a thought_signature in functionCall parts. This is required for tools to work " +
        "correctly, and missing thought_signature may lead to degraded model performance. Additional data, function " +
        `call \`default_api:${call.name}\` , position ${index + 1}. Please refer to ` +
        "https://ai.google.dev/gemini-api/docs/thought-signatures for more details."
      );
    }
    // The id of one of the mock's calls shows which signature it had.
    const serial = /^call_(mock\w*)_\d+$/.exec(call.id)?.[1];
    if (serial && !signatures.some((each) => each === signatureFor(serial) || SKIP_SIGNATURES.includes(each)))
      return "Corrupted thought signature.";
  }
  return undefined;
}

export function turnsRejection(request: ApiRequest, habit: Habit | undefined): Rejection | null {
  const { turns, model } = request;
  if (turns[0]?.parts.some(({ type }) => type === "call")) {
    return badRequest(
      "Please ensure that function call turn comes immediately after a user turn or after a function response turn.",
    );
  }
  const checksSignatures = habit === "extra-fields" || geminiTraits(model).checksSignatures;
  const problem = pairingFault(request, PAIRING) ?? (checksSignatures && signatureProblem(turns));
  return problem ? badRequest(problem) : null;
}

export function toolsRejection({ tools }: ApiRequest): Rejection | null {
  const index = tools.findIndex(({ name }) => !/^[a-zA-Z_][\w.:-]{0,127}$/.test(name));
  if (index < 0) return null;
  return badRequest(
    `* GenerateContentRequest.tools[0].function_declarations[${index}].name: Invalid function name. Must start with a ` +
      "letter or an underscore. Must be alphameric (a-z, A-Z, 0-9), underscores (_), dots (.), colons (:), or dashes " +
      "(-), with a maximum length of 128.",
    { setting: "tools" },
  );
}
