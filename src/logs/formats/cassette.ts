import { type AnyJson, asText, isRecord } from "../../base/json.js";
import { decodeBody } from "../body.js";
import { attemptEach, type LogFormat } from "../format.js";
import { HttpLogReader, modelPath } from "../http-log.js";

/** The cassettes of vcrpy and Ruby's VCR, and of the recorders that follow them. */

function bodyOf({ parsed_body, body, content, headers }: AnyJson): unknown {
  if (parsed_body !== undefined) return parsed_body;
  // vcrpy before version 6 put the body of an httpx response in `content`.
  let stored = body?.string ?? body?.content ?? body ?? content;
  if (body?.base64_string) stored = Buffer.from(asText(body.base64_string), "base64");
  if (!Buffer.isBuffer(stored)) return stored;
  const encoding = Object.entries(headers ?? {}).find(([name]) => name.toLowerCase() === "content-encoding");
  return decodeBody(stored, asText([encoding?.[1]].flat()[0]));
}

export function readInteraction(http: HttpLogReader, interaction: AnyJson, place: string): void {
  const { request, response } = interaction ?? {};
  const path = modelPath(request?.method, request?.uri ?? request?.url);
  if (!path) return;
  const received = isRecord(response) ? response : {};
  const status = Number(received.status?.code ?? received.status_code ?? received.code ?? received.status);
  http.add({ path, request: bodyOf(request), response: bodyOf(received), status }, place);
}

const interactionsOf = (value: AnyJson): unknown => value.interactions ?? value.http_interactions;

/** A cassette in JSON. cassette-yaml.ts reads the more common YAML form. */
export const cassette: LogFormat = {
  name: "VCR cassette",
  keys: ["interactions", "http_interactions"],
  recognises: (value) => Array.isArray(interactionsOf(value)),
  reader: (reading) => ({
    take(value, file) {
      const http = new HttpLogReader(reading);
      attemptEach(reading, interactionsOf(value) as unknown[], `${file} entry`, (interaction, place) =>
        readInteraction(http, interaction, place),
      );
    },
  }),
};
