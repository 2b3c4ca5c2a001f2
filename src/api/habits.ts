/** Ways in which other servers' replies differ from the mock's usual ones, and which a portable loop must survive. */
export const HABITS = [
  "interleaved",
  "same-index",
  "no-index",
  "missing-ids",
  "reused-ids",
  "stop-with-calls",
  "repeated-finish",
  "no-usage",
  "extra-fields",
] as const;
export type Habit = (typeof HABITS)[number];

const STREAM_HABITS: readonly Habit[] = ["interleaved", "same-index", "no-index", "repeated-finish"];

/**
 * Compatible servers speak Chat Completions, so it has every habit. The Messages API has none: it closes each block
 * before it opens the next, and always reports usage.
 */
const HABITS_BY_API: Record<string, readonly Habit[]> = {
  "openai-chat": HABITS,
  "openai-responses": ["interleaved", "no-usage", "extra-fields"],
  gemini: ["missing-ids", "extra-fields"],
  "gemini-interactions": ["extra-fields"],
};

/** How an agent asks for its responses. */
export interface RequestForm {
  api: string;
  stream: boolean;
  /** The calls went to a coding agent in one script. */
  inScript?: boolean;
}

/** Whether the habit makes sense in the reply to this request. */
export function habitApplies(habit: Habit, { api, stream }: RequestForm): boolean {
  return (HABITS_BY_API[api]?.includes(habit) ?? false) && (stream || !STREAM_HABITS.includes(habit));
}

/**
 * Whether a real server could send this text as a call's arguments. The Messages API checks a call's JSON unless it is
 * asked not to, but it does stream empty text for a call with no arguments, and so does Converse.
 * Gemini's arguments are always an object.
 */
export function rawArgumentsApply(text: string, { api, stream }: RequestForm): boolean {
  if (api.startsWith("gemini")) return false;
  return (api !== "anthropic" && api !== "bedrock") || (stream && text === "");
}
