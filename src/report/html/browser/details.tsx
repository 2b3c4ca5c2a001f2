import type { VNode } from "preact";
import { formatCount } from "../../../base/format.js";
import { present } from "../../../base/lists.js";
import type { Bar, Fact } from "../../bars.js";
import { nameOf } from "../waterfall-rows.js";

const exact = (ms: number): string => `${ms < 10 ? Number(ms.toFixed(2)) : formatCount(ms)} ms`;

function timingOf({ kind, request, startMs, endMs, waitedMs, isTimed, isInferred, isCritical }: Bar): Fact[] {
  return present<Fact>([
    [isInferred ? "took (inferred)" : "took", isTimed ? exact(endMs - startMs) : "unknown"],
    isTimed && ["from", exact(startMs)],
    isTimed && ["to", exact(endMs)],
    waitedMs > 0 && ["waited", exact(waitedMs)],
    kind === "call" && ["asked for in", `request ${request}`],
    isCritical && ["critical path", "yes"],
  ]);
}

export function Details({ bar, arm, close }: { bar: Bar | undefined; arm: string | undefined; close(): void }): VNode {
  return (
    <div class={bar ? "details is-open" : "details"} aria-live="polite">
      {bar ? (
        <>
          <p>
            <b>{nameOf(bar)}</b> <span class="faint">in {arm}</span>
            <button type="button" onClick={close}>
              Close
            </button>
          </p>
          <dl>
            {[...timingOf(bar), ...bar.facts].map(([label, text]) => (
              <div>
                <dt>{label}</dt>
                <dd>{text}</dd>
              </div>
            ))}
          </dl>
        </>
      ) : (
        <p class="caption">Choose a bar for its details. The arrow keys move between bars.</p>
      )}
    </div>
  );
}
