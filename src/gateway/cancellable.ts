import type { RunnableCall, ToolOutput } from "../tools/batch.js";

const CANCELLED: ToolOutput = { outcome: "cancelled", content: "The client cancelled the call." };

/** The same call, which ends at once if `cancel` aborts. The tool's own signal then aborts too. */
export function cancellable(runnable: RunnableCall, cancel: AbortSignal): RunnableCall {
  const run = async (timeout?: AbortSignal): Promise<ToolOutput> => {
    if (cancel.aborted) return CANCELLED;
    const [work, over] = [new AbortController(), new AbortController()];
    timeout?.addEventListener("abort", () => work.abort(timeout.reason));
    const cancelled = new Promise<ToolOutput>((resolve) => {
      const onCancel = (): void => {
        resolve(CANCELLED);
        work.abort(CANCELLED.content);
      };
      cancel.addEventListener("abort", onCancel, over);
    });
    try {
      return await Promise.race([cancelled, runnable.run(work.signal)]);
    } finally {
      over.abort();
    }
  };
  return { ...runnable, run };
}
