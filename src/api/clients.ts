import { createRequire } from "node:module";
import { InputError } from "../base/errors.js";
import { type AnyJson, isRecord } from "../base/json.js";
import type { ModelSettings, Send } from "./wire.js";

/** What the built-in loop's clients for several APIs have in common. */

/** The results that go in each message: all in one, or one in each if they are split. */
export function resultGroups(results: AnyJson[], split: boolean): AnyJson[][] {
  return split || !results.length ? results.map((result) => [result]) : [results];
}

/** For an API that accepts only an object as a call's input. Text that was not JSON is wrapped in one. */
export function asObjectInput(input: unknown): unknown {
  return isRecord(input) ? input : { INVALID_JSON: input };
}

/** The scenario's tools, each with its schema under the name that the API gives it. */
export function declaredTools({ tools }: ModelSettings, schemaKey: string, more: AnyJson = {}): AnyJson[] {
  return tools.map(({ name, description, input_schema }) => ({
    ...more,
    name,
    description,
    [schemaKey]: input_schema,
  }));
}

/** An SDK has nothing to sign in with. */
export class NoCredentials extends Error {}

/** What the SDKs of Anthropic and OpenAI throw when no response came. */
export function connectionError(cause: unknown): Error {
  return Object.assign(new Error("Connection error.", { cause }), { status: undefined });
}

/**
 * Adapts an SDK that keeps the HTTP response to itself. `open` starts a streaming request, and `inCommonForm` gives
 * the SDK's errors the fields that they have in the SDKs of Anthropic and OpenAI.
 */
export function sendWith(
  open: (body: AnyJson, signal?: AbortSignal) => Promise<AsyncIterable<AnyJson>>,
  inCommonForm: (error: AnyJson) => unknown,
): Send {
  async function* eventsOf(stream: AsyncIterable<AnyJson>): AsyncGenerator<AnyJson> {
    try {
      yield* stream;
    } catch (error) {
      throw inCommonForm(error);
    }
  }
  return async (body, signal) => {
    try {
      return { data: eventsOf(await open(body, signal)), response: new Response() };
    } catch (error) {
      throw inCommonForm(error);
    }
  };
}

/** The platforms' SDKs are large, so they are optional peer dependencies, and are imported only when they are used. */
export function requirePeer(name: string, neededBy: string): void {
  try {
    createRequire(import.meta.url).resolve(name);
  } catch {
    throw new InputError(`${neededBy} needs the package ${name}. Install it beside abreast: npm install -D ${name}`);
  }
}
