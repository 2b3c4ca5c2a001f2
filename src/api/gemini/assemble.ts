import { type AnyJson, asText, field, isRecord } from "../../base/json.js";
import type { Assembler, Call } from "../wire.js";
import { listIn } from "./fields.js";
import { blockReasonOf, finishReasonOf, readCall } from "./read.js";

const PATH_STEP = /\.([^.[]+)|\[(\d+)\]|\[['"](.*?)['"]\]/g;

/** Vertex AI can stream a call's arguments value by value, each with its JSON path. A text may come in pieces. */
function addArgument(args: AnyJson, piece: AnyJson): void {
  const steps = [...asText(field(piece, "jsonPath")).matchAll(PATH_STEP)];
  let holder = args;
  for (const [place, [, name, index, quoted]] of steps.entries()) {
    const key = name ?? quoted ?? Number(index);
    const isNext = typeof key === "number" ? key <= holder.length : !Array.isArray(holder) && key !== "__proto__";
    if (!isNext) return;
    const known = Object.hasOwn(holder, key) ? holder[key] : undefined;
    const [text, next] = [field(piece, "stringValue"), steps[place + 1]];
    if (next) holder[key] = known && typeof known === "object" ? known : next[2] ? [] : {};
    else if (text !== undefined) holder[key] = asText(known) + asText(text);
    else holder[key] = field(piece, "numberValue") ?? field(piece, "boolValue") ?? null;
    holder = holder[key];
  }
}

const isBareText = (part: AnyJson): boolean => typeof part?.text === "string" && !field(part, "thoughtSignature");

/** Each chunk is a response with the next parts, and with the counts so far. */
export function assemble(onCall?: (call: Call) => void): Assembler {
  const body: AnyJson = {};
  const parts: AnyJson[] = [];
  let finishReason = "";
  let continuationToken: unknown;
  let open: AnyJson;

  const addCall = (part: AnyJson, piece: AnyJson): void => {
    if (!open) {
      open = { id: piece.id, name: piece.name, args: isRecord(piece.args) ? structuredClone(piece.args) : {} };
      parts.push({ functionCall: open, thoughtSignature: field(part, "thoughtSignature") });
    }
    for (const argument of listIn(piece, "partialArgs")) addArgument(open.args, argument);
    if (field(piece, "willContinue")) return;
    onCall?.(readCall(open));
    open = undefined;
  };

  return {
    push(chunk) {
      for (const name of ["responseId", "modelVersion", "usageMetadata", "promptFeedback", "error"])
        body[name] = field(chunk, name) ?? body[name];
      const candidate = listIn(chunk, "candidates").find(({ index }) => !index);
      finishReason = finishReasonOf(candidate) || finishReason;
      continuationToken = field(candidate, "continuationToken") ?? continuationToken;
      for (const part of listIn(candidate?.content, "parts")) {
        const [call, last] = [field(part, "functionCall"), parts.at(-1)];
        if (isRecord(call)) addCall(part, call);
        else if (isBareText(part) && isBareText(last) && !part.thought === !last.thought) last.text += part.text;
        else if (!isBareText(part) || part.text) parts.push({ ...part });
      }
    },
    finish: () => ({
      body: { ...body, candidates: [{ content: { role: "model", parts }, finishReason, continuationToken }] },
      isComplete: Boolean(finishReason || blockReasonOf(body)),
    }),
  };
}
