import { waitOf } from "../analysis/log/candidates.js";
import type { ConversationListener, LoggedRequest, Setting } from "../analysis/log/listener.js";
import type { ToolDefinition } from "../api/wire.js";
import { nestsDeeperThan } from "../base/json.js";
import { LIMITS } from "../base/limits.js";
import { isTimed } from "../trace/trace.js";

/** A scenario takes no more of a conversation's calls than this, nor more times of each kind. */
export const MAX_CALLS = 200;
const MAX_SAMPLES = 50;

export interface PickedConversation {
  place: string;
  system: string;
  tools: Map<string, ToolDefinition>;
  requests: LoggedRequest[];
  /** All its calls, those past the limit too. */
  calls: number;
}

export interface Waits {
  own: number[];
  /** Of calls that shared a wait with others, and so took at most this long. */
  shared: number[];
}

const sample = (samples: number[], ms: number | null): void => {
  if (ms !== null && samples.length < MAX_SAMPLES) samples.push(Math.round(ms));
};

/** Goes through logs for the conversation with the most calls, and for times in all of them. */
export class ConversationPicker {
  best: PickedConversation | undefined;
  readonly waits = new Map<string, Waits>();
  readonly callingMs: number[] = [];
  readonly answeringMs: number[] = [];

  /** `wanted` is the end of the place at which the conversation must start. */
  constructor(private readonly wanted = "") {}

  listen(place: string): ConversationListener {
    const picked: PickedConversation = { place, system: "", tools: new Map(), requests: [], calls: 0 };
    return {
      onSetting: ({ system, tools }: Setting) => {
        picked.system ||= system;
        for (const tool of tools) {
          if (!picked.tools.has(tool.name) && !nestsDeeperThan(tool, LIMITS.nesting)) picked.tools.set(tool.name, tool);
        }
      },
      onRequest: (logged) => {
        this.time(logged);
        if (picked.calls < MAX_CALLS && picked.requests.length < 2 * MAX_CALLS) picked.requests.push(logged);
        picked.calls += logged.request.calls.length;
      },
      onEnd: () => {
        const lead = picked.calls - (this.best?.calls ?? -1) || picked.tools.size - (this.best?.tools.size ?? 0);
        if (lead > 0 && place.endsWith(this.wanted)) this.best = picked;
      },
    };
  }

  private time(logged: LoggedRequest): void {
    const { request } = logged;
    if (request.stop === "rejected") return;
    if (isTimed(request))
      sample(request.calls.length ? this.callingMs : this.answeringMs, request.endMs - request.startMs);
    for (const call of request.calls) {
      if (call.outcome !== "ok") continue;
      const waits = this.waits.get(call.name) ?? { own: [], shared: [] };
      this.waits.set(call.name, waits);
      sample(isTimed(call) || request.calls.length === 1 ? waits.own : waits.shared, waitOf(logged, call));
    }
  }
}
