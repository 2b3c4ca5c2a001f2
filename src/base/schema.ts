import * as z from "zod";
import { suggest } from "./format.js";

/** Maps the key names that other tools use to ours. */
const OTHER_WORDS: Record<string, string> = {
  depends_on: "after",
  needs: "after",
  parameters: "input_schema",
  arguments: "input",
  args: "input",
  result: "returns",
  delay: "latency",
};

/** An object schema that does not allow unknown keys, and gives one line of advice for each. */
export function keys<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const advise = (key: string): string => {
    const ours = OTHER_WORDS[key];
    return suggest(ours && ours in shape ? ours : key, Object.keys(shape), "Known keys");
  };
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? issue.keys.map(advise).join("\n") : undefined),
  });
}

/** One of a few words, in any letter case. */
export function word<const Word extends string>(words: readonly [Word, ...Word[]]): z.ZodType<Word, Word> {
  const fold = (value: unknown): unknown => (typeof value === "string" ? value.trim().toLowerCase() : value);
  return z.preprocess(fold, z.enum(words)) as z.ZodType<Word, Word>;
}

/** A number or a string that `parse` converts. If `parse` returns `null`, the error message is `advice`. */
export function parsedText<T>(parse: (text: string) => T | null, advice: string): z.ZodType<T, string | number> {
  return z.union([z.string(), z.number()], { error: advice }).transform((input, context) => {
    const value = parse(String(input).trim().toLowerCase());
    if (value === null) context.issues.push({ code: "custom", message: advice, input });
    return value as T;
  });
}
