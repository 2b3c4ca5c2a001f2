import { EventEmitter, once } from "node:events";
import { PassThrough } from "node:stream";
import { errorCause, errorMessage, MAX_ERROR_LENGTH, neverConnected } from "../api/errors.js";
import { wireAt } from "../api/index.js";
import { CachedContents, mayBeBilled, readOtherResponse } from "../api/other-endpoints.js";
import { providerOf } from "../api/providers.js";
import { ResponseReader } from "../api/response.js";
import type { Clock } from "../base/clock.js";
import { InputError, messageOf } from "../base/errors.js";
import { clip } from "../base/format.js";
import { type AnyJson, asText, parseJson, textOrJson } from "../base/json.js";
import type { Secrets } from "../base/secrets.js";
import { type BilledRequest, billedOtherRequest, billedRequest, billedResponse } from "../budget/billing.js";
import type { Settle, TrialBudget } from "../budget/budget.js";
import type { Stalls } from "../budget/stalls.js";
import {
  type Backend,
  errorResponse,
  type HttpRequest,
  type HttpResponse,
  type ModelCall,
  webSocketRefusal,
} from "./backend.js";
import { endToEnd, forward, receive, type Upstream } from "./upstream.js";

export interface ProxyOptions {
  clock: Clock;
  budget: TrialBudget;
  secrets: Secrets;
  stalls: Stalls;
  upstream: Upstream;
  /** Gets the error that stops the run: the budget has run out, or requests cannot be passed on. */
  onStopped(error: unknown): void;
}

type Bill = Parameters<Settle>[0];
type Respond = (response: HttpResponse) => void;
/** Sends a request, passes its response to `respond` as soon as that can be done, and gives its bill at the end. */
type Relay = (respond: Respond) => Promise<Bill>;

/** Passes an agent's traffic on to the real API under the budget, and records the model requests in it. */
export class ProxyBackend implements Backend {
  readonly caches = new CachedContents();
  private inFlight = 0;
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(private readonly options: ProxyOptions) {}

  whenKnown(): Promise<unknown> | undefined {
    return this.inFlight ? once(this.changes, "change") : undefined;
  }

  respond(call: Required<ModelCall>): Promise<HttpResponse> {
    const { clock, secrets, stalls } = this.options;
    const { http, wire, request, body } = call;
    const { recorder, exchange } = call.recording;
    return this.underBudget(http, billedRequest(request), async (respond) => {
      const watch = stalls.watch(request.model);
      try {
        return await this.relayModel(call, respond, watch.onData, wire.reader.optionalUsage?.ask(body));
      } catch (error) {
        // If the agent hung up, the provider is not to blame.
        if (http.signal().aborted) recorder.expectAgain(exchange, true);
        else recorder.reject(exchange, secrets.redact(messageOf(error)), clock.now(), "temporary");
        throw error;
      } finally {
        watch.stop(false);
      }
    });
  }

  async respondToOther(http: HttpRequest): Promise<HttpResponse> {
    const send = (): ReturnType<typeof forward> => forward(http, providerOf(http), this.options.upstream);
    const refusal = webSocketRefusal(http);
    if (refusal) return refusal;
    if (!mayBeBilled(http.method, http.path)) {
      return send().then(
        (reply) => ({ status: reply.statusCode ?? 502, headers: endToEnd(reply.headers), body: reply }),
        (error) => this.failureResponse(http, error),
      );
    }
    const sent = parseJson(http.body.toString());
    const billed = billedOtherRequest(http.path, asText(sent?.model), http.body.length);
    return this.underBudget(http, billed, async (respond) => {
      const reply = await send();
      const [status, body] = [reply.statusCode ?? 502, new PassThrough()];
      respond({ status, headers: endToEnd(reply.headers), body });
      const pieces: Buffer[] = [];
      const isComplete = await receive(reply, body.write.bind(body), (bytes) => pieces.push(bytes));
      const answer = parseJson(Buffer.concat(pieces).toString());
      this.caches.note(http.path, sent, answer);
      body[isComplete ? "end" : "destroy"]();
      return status < 300 ? { ...readOtherResponse(answer), isComplete } : "free";
    });
  }

  private async underBudget(http: HttpRequest, request: BilledRequest, relay: Relay): Promise<HttpResponse> {
    const { budget, secrets, onStopped } = this.options;
    secrets.learnRequest(http.url, Object.entries(http.headers));
    const [wire, signal] = [wireAt(http.path), http.signal()];
    const settle = await budget.admit(request).catch(onStopped);
    // The agent may have gone while its request waited.
    if (!settle || signal.aborted) {
      settle?.("free");
      return errorResponse(wire, 402, "abreast has stopped this run, because of its budget.");
    }
    this.inFlight++;
    return new Promise((respond) => {
      const onError = (error: unknown): Bill => {
        respond(this.failureResponse(http, error));
        return error instanceof InputError || neverConnected(error) ? "free" : { isComplete: false };
      };
      void relay(respond)
        .catch(onError)
        .then((bill) => {
          settle(bill);
          this.inFlight--;
          this.changes.emit("change");
        });
    });
  }

  /** The response to a request that could not be passed on. A fault in the user's settings also stops the run. */
  private failureResponse({ path }: HttpRequest, error: unknown): HttpResponse {
    const { secrets, onStopped } = this.options;
    if (!(error instanceof InputError))
      return errorResponse(wireAt(path), 502, secrets.redact(`abreast could not reach the API: ${messageOf(error)}`));
    onStopped(error);
    return errorResponse(wireAt(path), 400, error.message);
  }

  /** `withUsage` is the request changed to ask for usage. The agent did not ask, so it does not get that event. */
  private async relayModel(
    call: Required<ModelCall>,
    respond: Respond,
    onData: () => void,
    withUsage?: AnyJson,
  ): Promise<Bill> {
    const { clock, secrets, upstream } = this.options;
    const { http, wire } = call;
    const { recorder, exchange } = call.recording;
    const { optionalUsage } = wire.reader;
    const reply = await forward(http, wire.provider, upstream, {
      body: withUsage && Buffer.from(JSON.stringify(withUsage)),
      onSend: () => exchange.recorded.builder.paused(exchange.recorded.traced, clock.now()),
    });
    const [status, headers, body] = [reply.statusCode ?? 502, endToEnd(reply.headers), new PassThrough()];
    const isStream = status < 300 && /event-?stream/.test(String(headers["content-type"]));
    const isEdited = isStream && withUsage !== undefined;
    if (isEdited) for (const name of ["content-length", "content-encoding"]) delete headers[name];
    // A plain body is passed on only once it is recorded, or the agent's next request could overtake it.
    if (isStream) respond({ status, headers, body });
    const reader = new ResponseReader(wire.reader, isStream, {
      onCall: (asked) => {
        recorder.addCall(exchange, asked, clock.now());
        this.changes.emit("change");
      },
      onEvent(data) {
        if (isEdited && !optionalUsage?.isUsageEvent(parseJson(data)))
          body.write(`${data.replace(/^/gm, "data: ")}\n\n`);
      },
    });
    let endMs = clock.now();
    const onRaw = (bytes: Buffer): void => {
      endMs = clock.now();
      onData();
      if (!isEdited) body.write(bytes);
    };
    const isComplete = await receive(reply, onRaw, (bytes) => reader.feed(bytes));
    const read = reader.finish();
    if (withUsage && status >= 400 && status < 500 && optionalUsage?.isRejected(textOrJson(read.body)))
      return this.relayModel(call, respond, onData);

    // If the agent hung up, the provider is not to blame for the cut.
    const isProvidersCut = read.reply.stop === "cut" && !http.signal().aborted;
    const cause =
      status >= 300 ? errorCause(read.body, status) : isProvidersCut ? errorCause(read.body?.error) : undefined;
    const detail = (): string => clip(secrets.redact(`${status} ${errorMessage(read.body)}`), MAX_ERROR_LENGTH);
    if (status < 300) recorder.addReply(exchange, read.reply, http.body.length, endMs, cause);
    else recorder.reject(exchange, detail(), endMs, cause);
    respond({ status, headers, body });
    body[isComplete ? "end" : "destroy"]();
    return status < 300 && cause !== "account" ? billedResponse(read) : "free";
  }
}
