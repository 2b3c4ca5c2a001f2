import { waitOf } from "../../analysis/log/candidates.js";
import type { Listener, Round, Setting } from "../../analysis/log/listener.js";
import type { ToolDefinition } from "../../api/wire.js";
import { nestsDeeperThan } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import { isTimed } from "../../trace/trace.js";

/** A scenario takes no more of a conversation's calls than this, nor more times of each kind. */
export const MOST_CALLS = 200;
const MOST_SAMPLES = 50;

export interface Script {
  place: string;
  system: string;
  tools: Map<string, ToolDefinition>;
  rounds: Round[];
  /** All its calls, those past the limit too. */
  calls: number;
}

export interface Waits {
  own: number[];
  /** Of calls that shared a wait with others, and so took at most this long. */
  shared: number[];
}

const sample = (samples: number[], ms: number | null): void => {
  if (ms !== null && samples.length < MOST_SAMPLES) samples.push(Math.round(ms));
};

/** Goes through logs for the conversation with the most calls, and for times in all of them. */
export class Scout {
  best: Script | undefined;
  readonly waits = new Map<string, Waits>();
  readonly callingMs: number[] = [];
  readonly answeringMs: number[] = [];

  /** `wanted` is the end of the place at which the conversation must start. */
  constructor(private readonly wanted = "") {}

  listen(place: string): Listener {
    const script: Script = { place, system: "", tools: new Map(), rounds: [], calls: 0 };
    return {
      setting: ({ system, tools }: Setting) => {
        script.system ||= system;
        for (const tool of tools) {
          if (!script.tools.has(tool.name) && !nestsDeeperThan(tool, LIMITS.nesting)) script.tools.set(tool.name, tool);
        }
      },
      round: (round) => {
        this.time(round);
        if (script.calls < MOST_CALLS && script.rounds.length < 2 * MOST_CALLS) script.rounds.push(round);
        script.calls += round.request.calls.length;
      },
      trace: (_, isLast) => {
        const lead = script.calls - (this.best?.calls ?? -1) || script.tools.size - (this.best?.tools.size ?? 0);
        if (isLast && lead > 0 && place.endsWith(this.wanted)) this.best = script;
      },
    };
  }

  private time(round: Round): void {
    const { request } = round;
    if (request.stop === "rejected") return;
    if (isTimed(request))
      sample(request.calls.length ? this.callingMs : this.answeringMs, request.endMs - request.startMs);
    for (const call of request.calls) {
      if (call.outcome !== "ok") continue;
      const waits = this.waits.get(call.name) ?? { own: [], shared: [] };
      this.waits.set(call.name, waits);
      sample(isTimed(call) || request.calls.length === 1 ? waits.own : waits.shared, waitOf(round, call));
    }
  }
}
