import * as z from "zod";
import { HABITS } from "../api/habits.js";
import { keys, parsedText, word } from "../base/document.js";
import { withPlainLineEnds } from "../base/files.js";
import type { AnyJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import type { Latency } from "./quantities.js";
import { parseAmount, parseBound, parseDuration, parseRatio, parseShare } from "./quantities.js";

/** This schema accepts its own output, so a run file can store a scenario as it was parsed. */

const DURATION_ADVICE = "Give a duration from 0 to 24h, such as 1.5s, 1500ms or 2min; a bare number is milliseconds.";
const duration = parsedText(parseDuration, DURATION_ADVICE);
const share = parsedText(parseShare, "Give a share from 0% to 100%, such as 20% or 0.2.");
const count = z.preprocess(
  (value) => (typeof value === "string" && /^\s*\d+\s*$/.test(value) ? Number(value) : value),
  z.int({ error: "Give a whole number, 1 or more." }).min(1),
) as z.ZodType<number, number>;
const trimmed = z.string().trim();
const name = z.union([trimmed.min(1), z.number().transform(String)], { error: "Give a name." });
// A prompt must be the same whichever line endings or final newline an editor writes.
const prose = z.string().overwrite((text) => withPlainLineEnds(text).trim());

const distribution = keys({
  median: duration.optional(),
  p95: duration.optional(),
  min: duration.optional(),
  max: duration.optional(),
  samples: z.array(duration).min(1).optional(),
}).superRefine((value, context) => {
  const complain = (message: string, key?: keyof typeof value): void =>
    context.addIssue({ code: "custom", message, path: key ? [key] : [], input: key ? value[key] : value });
  const { median = 1, p95 = median, min = 0, max = min } = value;
  if (!["median,p95", "max,min", "samples"].includes(Object.keys(value).sort().join())) {
    complain("Give {median, p95}, {min, max} or {samples: [...]}.");
  } else if (median === 0) complain("A log-normal median must be above 0. Raise it.", "median");
  else if (p95 < median) complain(`That is below the median of ${median} ms. Raise p95, or swap the two.`, "p95");
  else if (max < min) complain(`That is below the min of ${min} ms. Raise max, or swap the two.`, "max");
});

const latency = z
  .union([duration, distribution], { error: DURATION_ADVICE })
  .describe("A duration, {median, p95}, {min, max} or {samples}") as z.ZodType<
  Latency,
  string | z.input<typeof distribution> | number
>;

const NAMED_SHARES = new Map([
  ["always", 1],
  ["never", 0],
]);
const fails = parsedText(
  (text) => (text === "once" ? text : (NAMED_SHARES.get(text) ?? parseShare(text))),
  "Give always, once, never or a share such as 20%.",
).describe("When the call fails: always, once, or a share such as 20%. It still takes its whole latency");

export type ToolFunction = (input: AnyJson, context: { signal?: AbortSignal }) => unknown;

const tool = keys({
  name: trimmed.regex(
    /^[a-zA-Z0-9_-]{1,64}$/,
    "The APIs accept only 1 to 64 letters, digits, _ and -. Rename the tool.",
  ),
  description: prose.optional(),
  input_schema: z
    .looseObject({ type: z.literal("object").default("object") })
    .default({ type: "object", properties: {} })
    .describe("JSON Schema of the tool's input"),
  latency: latency.optional(),
  returns: z
    .unknown()
    .optional()
    .describe("The tool's result: text, or any value to send as JSON. Default: text that names the call"),
  effect: word(["read", "write"]).default("read").describe("Reads may overlap; writes run alone and in order"),
  unsure: z.boolean().optional().describe("The effect is only a guess, so no finding depends on it"),
  resource: trimmed.min(1).optional().describe("The input field that says what a call touches, such as path"),
  lock: name.optional().describe("Tools with the same lock take turns on purpose, as they must with one connection"),
  ignore: z
    .union([z.array(trimmed.min(1)), trimmed.min(1).transform((field) => [field])], { error: "Give a list of fields." })
    .optional()
    .describe("Fields of its results that are not compared, each a name or a path such as meta.host"),
  fails: fails.optional(),
  error: prose.min(1).optional().describe("The text of the tool's error. Default: NAME failed."),
  timeout: duration.optional().describe("A duration after which the call fails"),
  run: z
    .custom<ToolFunction>(
      (value) => typeof value === "function",
      "Give a function, in a TypeScript or JavaScript file.",
    )
    .optional()
    .describe(
      "The real function, which replaces latency and returns. Only a module can give one. It gets the input and {signal}, which aborts at the timeout",
    ),
  server: z.string().optional().describe("The MCP server that runs it. abreast fills this in"),
});

const text = z.union([z.string(), z.number().transform(String), z.boolean().transform(String)], {
  error: "Give text.",
});

const server = keys({
  type: word(["stdio", "http", "streamable-http"]).optional(),
  command: trimmed.min(1).optional().describe("The program that serves MCP on stdio"),
  args: z.array(text).optional(),
  env: z.record(z.string(), text).optional(),
  cwd: trimmed
    .min(1)
    .optional()
    .describe("The folder in which it starts, relative to this file. Default: the current one"),
  url: trimmed
    .refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), "Give a URL that begins with http:// or https://.")
    .optional()
    .describe("The address of a server that speaks Streamable HTTP"),
  headers: z.record(z.string(), text).optional(),
  tools: z.array(trimmed).optional().describe("Which of its tools to use. Default: all"),
}).refine(({ command, url }) => Boolean(command) !== Boolean(url), 'Give either "command" or "url".');

/** This key is parsed first. The servers' tools then take its place, and the rest of the scenario is parsed. */
export const serversSchema = z.object({
  mcp: z.record(z.string().min(1), server).describe("MCP servers, as in mcpServers, whose real tools are used"),
});

const recordedResult = keys({
  shape: z
    .union([word(["text", "empty", "error"]), z.record(z.string(), z.string())], {
      error: "Give text, empty, error, or the type of each field.",
    })
    .describe("What kind of result it was or, for JSON, the type of each field"),
  digest: trimmed.optional().describe("Shows whether a result is still the same"),
  values: z.record(z.string(), text).optional().describe("The values that later calls use, by their place in it"),
});

const agent = keys({
  command: trimmed.min(1).describe("The shell command that starts the app"),
  ready: trimmed.optional().describe("For a server: a URL that answers when it is up"),
  trigger: trimmed.optional().describe("For a server: a shell command that gives it the task"),
  reset: trimmed.optional().describe("A shell command that restores the test data before each run"),
  cwd: trimmed.optional().describe("The folder in which these run, relative to this file. Default: this file's"),
});

const call = keys({
  id: name.optional(),
  tool: trimmed,
  input: z
    .record(z.string(), z.unknown())
    .default({})
    .describe(
      "Matched as a subset of what the model sends. Lists are compared item by item. The mock sends the first value of $any_of",
    ),
  after: z
    .union([z.array(name), name.transform((id) => [id])], { error: "Give a list of call ids." })
    .default([])
    .describe("Ids of the calls whose results this one needs. Writes keep their order even without it"),
  round: count.optional().describe("A call waits for the calls of the round before its own"),
  raw_input: z
    .string()
    .optional()
    .describe("Text that the mock sends in place of the input's JSON, where the API sends arguments as text"),
  returns: z.unknown().optional(),
  result: recordedResult.optional().describe("What a recording keeps of the result, in place of returns"),
  latency: latency.optional(),
  fails: fails.optional(),
  may_fail: z.boolean().optional().describe("If the call fails, the model goes on without trying it again"),
  needs_model: z.boolean().optional().describe("Only the model can work out its input, so a script ends before it"),
  final: z.boolean().optional().describe("The call ends the turn, and the agent need not send its result"),
});
const calls = z.array(call).max(LIMITS.calls);
const answer = z
  .unknown()
  .optional()
  .describe(
    "The mock's last response: text, or any value to send as JSON. Default: a made-up one that fits the request's schema",
  );

const turn = {
  prompt: prose.optional().describe("The user's message"),
  calls: calls.optional(),
  answer,
  truncated: z.boolean().optional().describe("The answer ends at the token limit, and the agent asks for more"),
  response_times: z
    .array(duration)
    .optional()
    .describe("How long the mock takes for each round, and for the answer. Default: the times under mock"),
};

const conversation = keys({
  name: name.optional(),
  like: name.optional().describe("An earlier conversation whose model, system prompt and tools are the defaults"),
  model: trimmed.min(1).optional(),
  system: prose.optional(),
  tools: z.array(trimmed).optional().describe("The tools that it offers. Default: those that its calls use"),
  context: z
    .array(prose)
    .optional()
    .describe("Other texts from which the calls take ids, such as a handoff's system prompt"),
  ...turn,
  turns: z.array(keys(turn)).min(1).optional().describe("Several user turns, each with a prompt, calls and an answer"),
});

const CHOICE_ADVICE = "Give auto, any, none, {tool: NAME} or {gather: any, answer: none}.";
const plainChoice = word(["auto", "any", "none"]);
const forcedTool = keys({ tool: trimmed });
const toolChoice = z.union(
  [
    z.string().pipe(plainChoice as z.ZodType<z.infer<typeof plainChoice>, string>),
    keys({
      tool: trimmed.optional(),
      gather: z.union([forcedTool, plainChoice], { error: CHOICE_ADVICE }).optional(),
      answer: word(["auto", "none"]).optional(),
    }).refine((value) => value.tool === undefined || value.gather === undefined, "Give tool or gather, not both."),
  ],
  { error: CHOICE_ADVICE },
);

const thinkingType = word(["adaptive", "enabled", "disabled", "between_tools"]);
const thinking = z.union(
  [
    keys({ type: thinkingType.default("enabled"), budget_tokens: count.optional() }),
    z.boolean().transform((on) => ({ type: on ? ("adaptive" as const) : ("disabled" as const) })),
    thinkingType.transform((type) => ({ type })),
  ],
  { error: "Give adaptive, disabled, between_tools or {budget_tokens: N}." },
);

/** These come from a rough fit to recorded traffic: 870 ms, and 16 ms for each output token. A script's are assumed. */
export const DEFAULT_MOCK_TIMING = {
  first_token: 900,
  per_call: 400,
  answer: 1000,
  script_start: 300,
  script_pause: 200,
} as const;

const mock = keys({
  first_token: latency.optional(),
  per_call: latency
    .optional()
    .describe("The time to write one call. The i-th is complete at first_token + i × per_call"),
  answer: latency.optional(),
  script_start: latency.optional().describe("The time that the provider takes to start a script"),
  script_pause: latency.optional().describe("The time of a request that only passes results to a script"),
  batch: share.optional().describe("The share of trials in which the mock batches"),
  habit: word(HABITS).optional().describe("A habit of another server, which shows wherever the API allows it"),
  unknown_tool: tool.shape.name
    .optional()
    .describe("The mock's first response also calls this tool, which no one offers"),
  cut_off: count.optional().describe("The response with this number is cut off in its last call, the first time"),
});

const settings = {
  model: trimmed.min(1).optional(),
  system: prose.optional().describe("The system prompt"),
  system_file: trimmed.optional().describe("A file that holds the system prompt, relative to this one"),
  tool_choice: toolChoice.optional(),
  max_tokens: count.optional().describe("Default: 8192, or more if the calls need it, plus any budget_tokens"),
  temperature: z.number().min(0).max(2).optional(),
  extra: z
    .record(z.string(), z.unknown())
    .optional()
    .describe("Further fields of each live request, in the API's own form"),
  effort: word(["none", "minimal", "low", "medium", "high", "xhigh", "max"]).optional(),
  thinking: thinking.optional().describe("Default: the model's. Where an API has only an effort, disabled means none"),
  cache: z
    .union([z.boolean(), word(["5m", "1h"])], { error: "Give true, false, 5m or 1h." })
    .optional()
    .describe(
      "Prompt caching. Default: the API's. Some cache only when asked, and some older models cannot turn it off",
    ),
  max_concurrency: count.optional().describe("The most tools that may run at once"),
  max_requests: count
    .optional()
    .describe("The most model requests that one conversation may make. Each further user turn adds one"),
  max_rounds: count.optional().describe("The trial ends after this many responses with calls, with no answer"),
  results: word(["together", "split"]).optional().describe("split sends each result in its own message"),
  mock: mock.optional().describe("How the mock model behaves"),
};

const variant = keys({
  ...settings,
  prompt: prose.min(1).optional(),
  tools: z.record(z.string(), prose).optional().describe("Other descriptions of tools, by name"),
});

/** For each gate rule, the parser of its limit and an example. */
export const RULE_LIMITS = {
  tools_per_response: [parseAmount, ">= 3"],
  rounds: [parseAmount, "<= 1"],
  wall: [parseDuration, "<= 12s"],
  speedup: [parseAmount, ">= 1.5"],
  overlap: [parseShare, ">= 90%"],
  efficiency: [parseShare, ">= 80%"],
  tokens: [parseAmount, "<= 5000"],
  cost: [parseAmount, "<= $0.01"],
} as const;
export type RuleName = keyof typeof RULE_LIMITS;

const rules = Object.fromEntries(
  Object.entries(RULE_LIMITS).map(([name, [parseLimit, example]]) => {
    const advice = `Give a comparison and a limit, in quotes, such as "${example}".`;
    return [name, parsedText((text) => (parseBound(text, parseLimit) ? text : null), advice).optional()];
  }),
) as Record<RuleName, z.ZodOptional<z.ZodType<string, string | number>>>;

const errorRate = share.refine((rate) => rate > 0 && rate < 0.5, "Give a share above 0% and below 50%.");

export const gateSchema = keys({
  ...rules,
  score: parsedText(
    (text) => (parseBound(text, parseShare) ? text : null),
    'Give a comparison and a share, in quotes, such as ">= 80%".',
  )
    .optional()
    .describe("For a suite: its mean share of good trials"),
  pass_rate: share
    .refine((rate) => rate > 0, "Give a share above 0%.")
    .optional()
    .describe("The share of trials expected to be good"),
  drop_to: share.optional().describe("The gate must fail if the share of good trials drops to this"),
  false_alarms: errorRate.optional(),
  misses: errorRate.optional(),
  max_trials: count.refine((trials) => trials <= 10_000, "The limit is 10000.").optional(),
  tolerance: parsedText((text) => (parseRatio(text) === null ? null : text), "Give a share such as 25%.")
    .optional()
    .describe("How much worse than the baseline a result may be and still pass"),
  allow_unchecked: z.boolean().optional().describe("Lets the gate pass although it could not check something"),
});

export const scenarioSchema = keys({
  $schema: z.string().optional(),
  name: name.optional().describe("Default: the file's name"),
  description: prose.optional().describe("What the scenario shows; never sent to a model"),
  recorded: z
    .boolean()
    .optional()
    .describe(
      "The tools are an app's own, so its writes need --allow-writes, and the mock makes up no input and retries no call",
    ),
  agent: agent.optional().describe("How to start the app. The flags of the same names override it"),
  prompt: prose.min(1).optional().describe("The user's message. It is required unless there are conversations"),
  tools: z.array(tool).min(1).max(LIMITS.tools),
  calls: calls.optional().describe("The calls of a correct run. Default: each tool once"),
  answer,
  conversations: z
    .array(conversation)
    .min(1)
    .max(LIMITS.conversationsInScenario)
    .optional()
    .describe("The conversations of an app, which the mock plays for an agent"),
  ...settings,
  exact: z.boolean().optional().describe("A call or an argument that the key does not list makes a trial wrong"),
  tags: z
    .union([z.array(name), z.string().transform((tags) => tags.split(/\s*[,;|]\s*/).filter(Boolean))], {
      error: "Give a list of tags.",
    })
    .optional(),
  variants: z.record(z.string().min(1), variant).optional(),
  gate: gateSchema.optional(),
});

/** A scenario as it is written. With `mcp`, it needs no `tools`. */
const writtenSchema = keys({
  ...scenarioSchema.shape,
  ...serversSchema.partial().shape,
  tools: scenarioSchema.shape.tools.optional(),
  tasks: z
    .union([z.string(), z.array(z.looseObject({ name: name.optional(), prompt: prose, calls }))])
    .optional()
    .describe("The tasks of a suite, or the path of a JSONL, JSON or CSV file with them"),
});

export type ScenarioInput = z.input<typeof scenarioSchema>;
export type WrittenScenario = z.input<typeof writtenSchema>;
export type ServerEntry = z.output<typeof server>;
export type ParsedScenario = z.output<typeof scenarioSchema>;
export type GateRules = z.output<typeof gateSchema>;
export type Tool = z.output<typeof tool>;
export type Effect = Tool["effect"];
export type ParsedCall = z.output<typeof call>;
export type RecordedResult = z.output<typeof recordedResult>;
export type ExpectedCall = ParsedCall & { id: string };
export type ListedConversation = z.output<typeof conversation>;
export type UserTurn = NonNullable<ListedConversation["turns"]>[number];
export type Variant = NonNullable<ParsedScenario["variants"]>[string];

/** A checked scenario, with its name, model, prompt and answer key filled in. */
export interface Scenario extends Omit<ParsedScenario, "name" | "model" | "prompt" | "calls"> {
  name: string;
  prompt: string;
  model: string;
  calls: ExpectedCall[];
}

export function scenarioJsonSchema(): object {
  return { title: "abreast scenario", ...z.toJSONSchema(writtenSchema, { io: "input", unrepresentable: "any" }) };
}
