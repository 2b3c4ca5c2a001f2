import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, watch, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { MODEL_REQUEST, ORIGIN_HEADER } from "../../api/model-requests.js";
import type { Clock } from "../../base/clock.js";
import { parseJson } from "../../base/json.js";
import { present } from "../../base/lists.js";
import { type PreloadSettings, SETTINGS_VARIABLE, type Sighting } from "../../preload/protocol.js";
import { PACKAGE_ROOT } from "../../scenario/load.js";

/** A busy machine may take this long to start the next call of a batch. */
export const HOLD_MS = 100;

/** Gives a function that turns a preload's times into those of a clock that runs in real time. */
export function unixTimeOn(clock: Clock): (unixMs: number) => number {
  const offsetMs = performance.timeOrigin + performance.now() - clock.now();
  return (unixMs) => unixMs - offsetMs;
}

/** abreast's end of the preload in one process of an app, and in that one's children. */
export class Preload implements Disposable {
  /** For each framework that the app has loaded, whether its adapter fits. */
  private readonly adapters = new Map<string, boolean>();
  private readonly folder = mkdtempSync(join(tmpdir(), "abreast-"));
  private readonly log = join(this.folder, "calls.jsonl");
  private readonly holdFlag = join(this.folder, "hold");
  private readonly file = openSync(this.log, "a+");
  private readonly sightings = new Map<string, Sighting>();
  private unread = "";

  /** Where no temporary file can be made, the app runs without a preload. */
  static open(): Preload | undefined {
    try {
      return new Preload();
    } catch {
      return undefined;
    }
  }

  /** The app's own settings stay. A bundler's or a loader's hooks then come after the preload, and work on top of it. */
  addTo(environment: NodeJS.ProcessEnv, gateway: string): NodeJS.ProcessEnv {
    const { log, holdFlag } = this;
    const requests = { modelRequest: MODEL_REQUEST, originHeader: ORIGIN_HEADER };
    const settings: PreloadSettings = { gateway, log, holdFlag, holdMs: HOLD_MS, ...requests };
    const script = JSON.stringify(join(PACKAGE_ROOT, "dist/preload/node.cjs"));
    return {
      ...environment,
      [SETTINGS_VARIABLE]: JSON.stringify(settings),
      NODE_OPTIONS: present([`--require ${script}`, environment.NODE_OPTIONS]).join(" "),
      PYTHONPATH: present([join(PACKAGE_ROOT, "python/preload"), environment.PYTHONPATH]).join(delimiter),
    };
  }

  /** Applies to the calls that start from now on. */
  setHolding(isHolding: boolean): void {
    if (isHolding) writeFileSync(this.holdFlag, "");
    else rmSync(this.holdFlag, { force: true });
  }

  onReport(listener: () => void, signal: AbortSignal): void {
    watch(this.log, { signal, persistent: false }, listener).on("error", () => {});
  }

  /** All that has been reported since the last `forget`. */
  read(): Sighting[] {
    const lines = (this.unread + readFileSync(this.file, "utf8")).split("\n");
    this.unread = lines.pop() ?? "";
    for (const report of present<Sighting>(lines.map(parseJson))) {
      const { key, adapter, fits = false } = report;
      if (adapter) this.adapters.set(adapter, this.adapters.get(adapter) || fits);
      else this.sightings.set(key, { ...this.sightings.get(key), ...report });
    }
    return [...this.sightings.values()];
  }

  /** Says which adapters have turned themselves off. */
  notices(): string[] {
    return [...this.adapters].flatMap(([framework, fits]) =>
      fits ? [] : `The preload does not fit this version of ${framework}, so it may not see the tools that this runs.`,
    );
  }

  forget(): void {
    this.read();
    this.sightings.clear();
  }

  [Symbol.dispose](): void {
    closeSync(this.file);
    rmSync(this.folder, { recursive: true, force: true });
  }
}
