description: Four rounds in which the next reads are only implied by the results so far
system: You are a coding agent. You can read files, and nothing else.
prompt: >-
  Starting from src/checkout.ts, read every file that it depends on, directly or not, and tell me where the tax rate is
  set.
tools:
  - name: read_file
    description: The text of one file, by its path from the project's root.
    input_schema: { type: object, properties: { path: { type: string } }, required: [path] }
    latency: { min: 200ms, max: 600ms }
calls:
  - id: checkout
    tool: read_file
    input: { path: src/checkout.ts }
    returns: import "src/basket.ts"; import "src/levies.ts"; import "src/postage.ts";
  - {
      id: basket,
      tool: read_file,
      input: { path: src/basket.ts },
      after: [checkout],
      returns: import "src/pennies.ts";,
    }
  - { id: levies, tool: read_file, input: { path: src/levies.ts }, after: [checkout], returns: import "src/zones.ts"; }
  - {
      id: postage,
      tool: read_file,
      input: { path: src/postage.ts },
      after: [checkout],
      returns: export const flat = 4;,
    }
  - {
      id: pennies,
      tool: read_file,
      input: { path: src/pennies.ts },
      after: [basket],
      returns: export const unit = 100;,
    }
  - id: zones
    tool: read_file
    input: { path: src/zones.ts }
    after: [levies]
    returns: import "data/north.ts"; import "data/south.ts";
  - { id: north, tool: read_file, input: { path: data/north.ts }, after: [zones], returns: export const tax = 0.2; }
  - { id: south, tool: read_file, input: { path: data/south.ts }, after: [zones], returns: export const tax = 0.17; }
