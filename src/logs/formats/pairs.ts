import { type AnyJson, asCount, asText, isRecord } from "../../base/json.js";
import { type LogFormat, timeOf } from "../format.js";
import { HttpLogReader, modelPath } from "../http-log.js";

/** `{request, response}`. Each is a body, or holds one under `body` beside its URL or status. */

const bodyOf = (side: AnyJson): unknown => (isRecord(side) && "body" in side ? side.body : side);

function statusOf(pair: AnyJson): number {
  const { response } = pair;
  // A response of the Responses API has a status of its own, in words.
  const given = [pair.status, pair.status_code, response?.status, response?.status_code].find(Number.isInteger);
  const body: AnyJson = bodyOf(response);
  return given ?? (body?.error && !body.id ? 400 : 200);
}

export const pairs: LogFormat = {
  name: "request and response pairs",
  keys: ["request"],
  recognises: (value) => Boolean(value.request) && "response" in value,
  reader(reading) {
    const http = new HttpLogReader(reading);
    return {
      take(pair, place) {
        const url = asText(pair.url ?? pair.request.url);
        const path = url ? modelPath(pair.request.method ?? "POST", url) : undefined;
        if (url && !path) return;
        const [startMs, lengthMs] = [timeOf(pair.timestamp), asCount(pair.duration_ms)];
        const span = startMs !== null && lengthMs !== null && { startMs, endMs: startMs + lengthMs };
        const bodies = { request: bodyOf(pair.request), response: bodyOf(pair.response) };
        http.add({ path, ...bodies, status: statusOf(pair), ...span, dateMs: startMs }, place);
      },
      end: () => http.end(),
    };
  },
};
