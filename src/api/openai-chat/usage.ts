import type { Reader } from "../wire.js";

/** A Chat Completions stream reports its usage only when it is asked to, in a last chunk that has no choices. */
export const optionalUsage: Reader["optionalUsage"] = {
  ask: (body) =>
    body.stream === true && body.stream_options?.include_usage !== true
      ? { ...body, stream_options: { ...body.stream_options, include_usage: true } }
      : undefined,
  isUsageEvent: (event) => Boolean(event?.usage) && !event.choices?.length,
  isRejected: (errorText) => /stream_options|include_usage/.test(errorText),
};
