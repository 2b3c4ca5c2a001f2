/** How the mock asks for calls in a serial run, which times an agent's own tools. */
export interface Pacing {
  /** Whether a call must be the only one in its response. The other calls are batched, and writes keep their place. */
  isAlone(script: string | undefined, callId: string): boolean;
  /**
   * The second response asks only for `PROBE_TOOL`, so that the gap after it is the loop's own time. An app's first step
   * would include its warming up.
   */
  hasProbe?: boolean;
}

/** No agent has a tool of this name, so a call to it runs nothing. */
export const PROBE_TOOL = "abreast_probe";

export const ONE_AT_A_TIME: Pacing = { isAlone: () => true };
