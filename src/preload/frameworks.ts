import fs from "node:fs";
import Module from "node:module";
import { ADAPTERS, addGlobalHooks } from "../api/frameworks/adapters.js";
import type { AnyJson } from "../base/json.js";
import { OBSERVER } from "../schedule/observed.js";
import { newKey, observer, report } from "./calls.js";
import { isModule, wrap } from "./waits.js";

/** Applies the adapters to a framework's files as the app loads them. No line moves, so stack traces stay right. */

const CALL_OBSERVER = `(globalThis[Symbol.for("${OBSERVER}")] ?? (() => (run) => run()))`;

function adapted<Source extends string | Uint8Array>(path: string, source: Source): Source | string {
  const adapter = ADAPTERS.find(({ file }) => file.test(path.replaceAll("\\", "/")));
  if (!adapter) return source;
  const text = Buffer.from(source).toString();
  if (text.includes(CALL_OBSERVER)) return source;
  const changed = text.replace(adapter.runs, (runs) => `${CALL_OBSERVER}(() => ({ ${adapter.call} }))(() => ${runs})`);
  report({ key: newKey(), adapter: adapter.framework, fits: changed !== text });
  return changed;
}

export function watchFrameworks(): void {
  Object.assign(globalThis, { [Symbol.for(OBSERVER)]: observer });
  addGlobalHooks((call, run) => observer(() => call)(run));
  wrap(Module.prototype, "_compile", (run, [source, path, ...rest]) => run(adapted(`${path}`, source), path, ...rest));
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major > 24 || (major === 24 && minor >= 12)) {
    const load = (url: string, context: unknown, next: AnyJson): unknown => {
      const loaded = next(url, context);
      return loaded.source ? { ...loaded, source: adapted(url, loaded.source) } : loaded;
    };
    (Module as AnyJson).registerHooks({ load });
    return;
  }
  // Earlier hooks need a thread, which slows every import, or fail beside those of tsx. There Node reads through this.
  wrap(fs.promises, "readFile", (run, [path, ...rest]) =>
    isModule(path) && !rest.length
      ? run(path).then((source: Buffer) => Buffer.from(adapted(path.href, source)))
      : run(path, ...rest),
  );
}
