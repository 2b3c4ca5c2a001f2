import { waitOf } from "../analysis/log/estimate.js";
import type { ToolDefinition } from "../api/wire.js";
import { clip } from "../base/format.js";
import { textOrJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { getOrAdd } from "../base/lists.js";
import type { Secrets } from "../base/secrets.js";
import type { ToolEffect } from "../scenario/effects.js";
import type { ScenarioInput } from "../scenario/schema.js";
import { isTimed } from "../trace/trace.js";
import type { Transcript } from "../trace/transcript.js";
import { commented, type DraftTool, draftTool, effectRemarks, nameMaker, type Remark } from "./draft.js";

/** Writes a scenario from transcripts, for `record` and `init --from`. Each of those says only what is to be played. */

/** The longest prompt and result, in characters. If the file would be too large, the next row is tried. */
const LENGTHS = [
  { prompt: 100_000, result: 2_000 },
  { prompt: 2_000, result: 300 },
  { prompt: 300, result: 0 },
];
const MAX_SAMPLES = 50;

/** The first times of each kind in some transcripts, in whole milliseconds. */
export class TimeSamples {
  /** `shared` are waits for several calls together. The call itself took at most this long. */
  readonly waits = new Map<string, { own: number[]; shared: number[] }>();
  readonly callingMs: number[] = [];
  readonly answeringMs: number[] = [];

  add({ steps }: Transcript): void {
    const sample = (samples: number[], ms: number | null): void => {
      const isPossible = ms !== null && ms >= 0 && ms <= LIMITS.durationMs;
      if (isPossible && samples.length < MAX_SAMPLES) samples.push(Math.round(ms));
    };
    for (const [index, { request }] of steps.entries()) {
      const { stop, calls } = request;
      if (stop === "rejected") continue;
      if (isTimed(request)) sample(calls.length ? this.callingMs : this.answeringMs, request.endMs - request.startMs);
      for (const call of calls.filter(({ outcome }) => outcome === "ok")) {
        const { own, shared } = getOrAdd(this.waits, call.name, () => ({ own: [], shared: [] }));
        sample(
          isTimed(call) || calls.length === 1 ? own : shared,
          waitOf({ request, next: steps[index + 1]?.request }, call),
        );
      }
    }
  }
}

export interface Traffic {
  heading: string[];
  /** The conversations whose text goes into the scenario. */
  transcripts: Transcript[];
  tools: { definition: ToolDefinition; effect: ToolEffect }[];
  times: TimeSamples;
  /** Gets at least one sample. */
  latencyOf(samples: number[]): DraftTool["latency"];
  secrets: Secrets;
  /** Whether each tool and call goes on one line, where it fits. */
  isCompact?: boolean;
  /** Gives what to write in place of a credential, if that is not the usual mark. */
  standIn?(secret: string): string;
}

/** Makes the names, texts and remarks of one scenario. */
export class ScenarioWriter {
  readonly remarks: Remark[] = [];
  readonly nameOf = nameMaker();

  constructor(
    private readonly traffic: Traffic,
    readonly lengths: (typeof LENGTHS)[number],
  ) {}

  tools(): DraftTool[] {
    const { tools, times, latencyOf } = this.traffic;
    return tools.map(({ definition, effect }, index) => {
      const tool = draftTool({ ...definition, name: this.nameOf(definition.name) }, effect);
      const { own = [], shared = [] } = times.waits.get(definition.name) ?? {};
      const samples = own.length ? own : shared;
      this.remarks.push(...effectRemarks(effect, index));
      if (!own.length) {
        const origin = shared.length
          ? "At most: this is the wait for it and other calls together."
          : "A placeholder: no time was seen for it.";
        this.remarks.push([["tools", index, "latency"], origin]);
      }
      const latency = samples.length ? latencyOf(samples) : tool.latency;
      return { ...tool, description: this.prompt(tool.description ?? ""), latency };
    });
  }

  /** Keeps both ends, because the part of a prompt that varies may be at either. */
  prompt(text: string): string | undefined {
    const [trimmed, length] = [text.trim(), this.lengths.prompt];
    if (trimmed.length <= length) return trimmed || undefined;
    const clean = this.redact(trimmed);
    return `${clip(clean, length / 2)} ${clean.slice(-length / 2).replace(/^[\udc00-\udfff]/, "")}`;
  }

  result(text: string | undefined): string | undefined {
    return text && this.lengths.result ? clip(this.redact(text), this.lengths.result) : undefined;
  }

  /** Half of a credential would not be recognised, so a text is redacted before it is cut. */
  private redact(text: string): string {
    return this.traffic.secrets.redact(text, this.traffic.standIn);
  }
}

/** The YAML of the scenario that `write` gives, without credentials, and with its texts cut until it fits in a file. */
export function draftFromTraffic(traffic: Traffic, write: (writer: ScenarioWriter) => ScenarioInput): string {
  const { heading, transcripts, secrets, standIn } = traffic;
  const texts = transcripts.flatMap(({ steps }) =>
    steps.flatMap(({ system, userText, results, messages, request }) => [
      system,
      userText,
      messages?.answer,
      ...results,
      ...(messages?.sent ?? []),
      ...request.calls.map(({ input }) => textOrJson(input)),
    ]),
  );
  for (const text of new Set(texts)) if (text) secrets.learnIn(text);
  let yaml = "";
  for (const lengths of LENGTHS) {
    const writer = new ScenarioWriter(traffic, lengths);
    yaml = commented(heading, secrets.redactAll(write(writer), standIn), writer.remarks, traffic.isCompact);
    if (Buffer.byteLength(yaml) < 0.99 * LIMITS.scenarioBytes) break;
  }
  return yaml;
}
