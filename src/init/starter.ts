import { DEFAULT_MODEL } from "../api/models.js";
import type { Draft } from "./draft.js";

export const STARTER: Draft = {
  yaml: `# A scenario: one task for a model, the tools that it may use, and the calls that a correct run makes.
# Only prompt and tools are required. "abreast run" on this file costs nothing, as the model is a mock.

prompt: Can order 1042 for three units of A-17 ship today? If it can, book the shipment.
system: You run a warehouse. Answer briefly, from what the tools tell you.
# model: ${DEFAULT_MODEL}

tools:
  - name: get_stock
    description: Units on hand for one product.
    input_schema: { type: object, properties: { sku: { type: string } }, required: [sku] }
    # A duration (a bare number is milliseconds), {median, p95}, {min, max} or {samples: [...]}.
    latency: { median: 1.5s, p95: 3s }
    returns: { units: 12 }
  - name: get_order
    description: The state of an order, and where it goes.
    input_schema: { type: object, properties: { order: { type: string } }, required: [order] }
    latency: 2s
    returns: { paid: true, address_id: AD-7 }
    # fails: 5%
  - name: book_shipment
    description: Books a courier. Needs the address id from get_order.
    input_schema: { type: object, properties: { address_id: { type: string } }, required: [address_id] }
    latency: 800ms
    returns: { booked: true }
    # Reads run together. A write runs alone, in the order asked.
    effect: write

# The answer key. It scripts the mock, and scores a live model or your own agent.
# A tool that is not listed here is offered, but not expected to be called.
calls:
  - { id: stock, tool: get_stock, input: { sku: A-17 } }
  - { id: order, tool: get_order, input: { order: "1042" } }
  # "after" lists the calls whose results this one needs.
  - { id: book, tool: book_shipment, input: { address_id: AD-7 }, after: [stock, order] }

# How long the mock takes to start a response, to write each call, and to write its answer.
mock: { first_token: 800ms, per_call: 200ms, answer: 1s }

# The rules that "abreast gate" checks for a model or an agent. A round is a response with calls.
gate:
  rounds: "<= 2"
`,
};
