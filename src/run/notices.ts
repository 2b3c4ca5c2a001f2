import type { Secrets } from "../base/secrets.js";
import type { RunListeners } from "./options.js";

/** Returns a function that shows a text to the user, without credentials. It shows each text once, and `max` in all. */
export function notifier(
  { onNotice }: RunListeners,
  secrets: Secrets,
  max = Number.POSITIVE_INFINITY,
): (text: string) => void {
  const shown = new Set<string>();
  return (text) => {
    if (shown.has(text) || shown.size >= max) return;
    shown.add(text);
    onNotice?.(secrets.redact(text));
  };
}
