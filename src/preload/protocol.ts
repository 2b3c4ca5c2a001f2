/** What abreast and a preload tell each other. python/preload/ follows this too. Times are Unix times in milliseconds. */

/** This variable holds the settings, as JSON. */
export const SETTINGS_VARIABLE = "ABREAST_PRELOAD";

export interface PreloadSettings {
  gateway: string;
  /** The file to append reports to, one on each line. Unlike a request, such a write is done before the app goes on. */
  log: string;
  /** Calls are held for as long as this file exists. */
  holdFlag: string;
  /** A call is held until this long after its work began. */
  holdMs: number;
  modelRequest: string;
  originHeader: string;
}

/** The reports with the same `key` add up to what is known of one thing: a call, an adapter, or a block outside any call. */
export interface Sighting {
  key: string;
  name?: string;
  id?: string;
  /** As JSON. */
  input?: string;
  enteredMs?: number;
  /** When its first wait began. */
  workMs?: number;
  endMs?: number;
  /** The start and end of its hold. */
  hold?: [number, number];
  /** Whether anything else could have run before it ended. */
  gaveWay?: boolean;
  threw?: boolean;
  asksModel?: boolean;
  /** An inner layer has taken the call over: a scheduler, which reports it under another key, or an MCP server. */
  isHandedOver?: boolean;
  /** The file and line at which it blocked the event loop. */
  blockedAt?: string;
  /** The name of a framework that was loaded, and whether its adapter fits this file of it. */
  adapter?: string;
  fits?: boolean;
}
