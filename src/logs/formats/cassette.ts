import { asText, isRecord, type UncheckedJson } from "../../base/json.js";
import { bodyText } from "../body.js";
import type { Format } from "../format.js";
import { HttpLogReader, modelWire } from "../http-log.js";

/** The cassettes of vcrpy and Ruby's VCR, and of the recorders that follow them. */

function bodyOf({ parsed_body, body, content, headers }: UncheckedJson): unknown {
  if (parsed_body !== undefined) return parsed_body;
  // vcrpy before version 6 put the body of an httpx response in `content`.
  let stored = body?.string ?? body?.content ?? body ?? content;
  if (body?.base64_string) stored = Buffer.from(asText(body.base64_string), "base64");
  if (!Buffer.isBuffer(stored)) return stored;
  const encoding = Object.entries(headers ?? {}).find(([name]) => name.toLowerCase() === "content-encoding");
  return bodyText(stored, asText([encoding?.[1]].flat()[0]));
}

export function readInteraction(http: HttpLogReader, interaction: UncheckedJson, place: string): void {
  const { request, response } = interaction ?? {};
  const wire = modelWire(request?.method, request?.uri ?? request?.url);
  if (!wire) return;
  const answer = isRecord(response) ? response : {};
  const status = Number(answer.status?.code ?? answer.status_code ?? answer.code ?? answer.status);
  http.add({ wire, request: bodyOf(request), response: bodyOf(answer), status }, place);
}

const interactionsOf = (value: UncheckedJson): unknown => value.interactions ?? value.http_interactions;

/** As JSON. cassette-yaml.ts reads the usual form. */
export const cassette: Format = {
  name: "VCR cassette",
  recognises: (value) => Array.isArray(interactionsOf(value)),
  reader: (reading) => ({
    take(value, file) {
      const http = new HttpLogReader(reading);
      for (const [index, interaction] of (interactionsOf(value) as unknown[]).entries()) {
        const place = `${file} entry ${index + 1}`;
        reading.attempt(place, () => readInteraction(http, interaction, place));
      }
    },
  }),
};
