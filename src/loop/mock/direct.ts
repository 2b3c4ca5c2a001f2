import { WIRES } from "../../api/index.js";
import type { PriceList } from "../../api/prices.js";
import { ResponseReader, withOutputLimit } from "../../api/response.js";
import { nextSignature } from "../../api/signature.js";
import { InputCounter } from "../../api/tokens.js";
import type { ToolChoice, Turn } from "../../api/wire.js";
import type { AnyJson } from "../../base/json.js";
import { getOrAdd } from "../../base/lists.js";
import { decide } from "../../mock/model.js";
import type { Pacing } from "../../mock/pacing.js";
import { advance, positionIn } from "../../mock/position.js";
import { scriptOf } from "../../scenario/scripts.js";
import type { Setup } from "../../scenario/setup.js";
import { asReceived, EMPTY_HISTORY, nextRequest, rejectedReply, timedReply } from "../exchange.js";
import type { NextTurn, TimedReply } from "../loop.js";

/**
 * Starts conversations that have the same replies as through the SDK, but whose work does not grow with their history.
 * The mock keeps its position and its count of tokens, and reads only the latest response and results. Those still pass
 * through the API's own format, which decides their ids and how their tokens count.
 */
export function directMock(setup: Setup, prices: PriceList): (pacing?: Pacing) => (turn: NextTurn) => TimedReply {
  const { scenario, api } = setup;
  const { client, reader, mock } = WIRES[api];
  const outline = { ...scenario, system: undefined, prompt: "Go.", tools: scenario.tools.slice(0, 1) };

  /** What all requests with one tool choice have in common. */
  const openingFor = ({ toolChoice, parallelOff }: NextTurn) => {
    const { body, maxTokens } = nextRequest(setup, EMPTY_HISTORY, { results: [], toolChoice, parallelOff });
    const { request, rejection } = asReceived(api, body);
    const settings = { scenario: outline, toolChoice: "auto", parallelOff, maxTokens } as const;
    const bare = reader.readRequest(client.buildRequest(settings, []));
    // A thinking block must be signed for the outline, since that is what it is sent back with.
    const thinking = request.thinks ? nextSignature(bare) : null;
    return { body, rejection, request: { ...request, thinks: false }, settings, thinking, turns: bare.turns.length };
  };
  const openings = new Map<string, ReturnType<typeof openingFor>>();

  return (pacing) => {
    const position = positionIn(scriptOf(scenario), { turns: [] });
    const history: Turn[] = [];
    const sent: AnyJson[] = [];
    let current: { toolChoice: ToolChoice; opening: ReturnType<typeof openingFor>; input: InputCounter } | undefined;
    let lastResponse: AnyJson;
    return (turn) => {
      const { results, toolChoice, parallelOff } = turn;
      if (current?.toolChoice !== toolChoice) {
        const opening = getOrAdd(openings, JSON.stringify([toolChoice, parallelOff]), () => openingFor(turn));
        current = { toolChoice, opening, input: new InputCounter(opening.request).add(history) };
      }
      const { opening, input } = current;
      const messages = lastResponse ? client.extend([], lastResponse, results, scenario.results === "split") : [];
      const latest = asReceived(api, client.buildRequest(opening.settings, messages));
      for (const message of messages) sent.push(message);
      if (opening.rejection || latest.rejection) {
        // The API's words give a place in the whole history.
        const { rejection } = asReceived(api, nextRequest(setup, { messages: sent }, turn).body);
        if (rejection) return rejectedReply(`${rejection.status} ${rejection.message}`);
      }
      const added = latest.request.turns.slice(opening.turns);
      history.push(...added);
      input.add(added);
      const decision = decide(advance(position, added), opening.request, { number: position.responses, pacing, input });
      decision.thinking = opening.thinking;
      const stream = mock.renderStream(decision, opening.body).join("");
      const readyAfterMs: number[] = [];
      const response = new ResponseReader(reader, true, { onCall: () => readyAfterMs.push(0) });
      const { body, reply } = response.feed(mock.binaryStream?.encode(stream) ?? stream).finish();
      lastResponse = body;
      return timedReply(scenario, withOutputLimit(reply, opening.settings.maxTokens), prices, 0, readyAfterMs);
    };
  };
}
