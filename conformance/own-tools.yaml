# Three reads and then two writes, for agents that have the tools of "abreast check" as tools of their own.
prompt: Check the stock, and tell the buyers.
tools:
  - { name: get_time, description: Gives the time., effect: read, latency: 2ms }
  - { name: get_stock, description: Gives the stock of one part., effect: read, latency: 2ms }
  - { name: send_message, description: Sends a message., effect: write, latency: 2ms }
calls:
  - { tool: get_time, input: {}, round: 1 }
  - { tool: get_stock, input: { sku: P01 }, round: 2 }
  - { tool: get_stock, input: { sku: P02 }, round: 2 }
  - { tool: get_stock, input: { sku: P03 }, round: 2 }
  - { tool: send_message, input: { to: buyers, text: In stock. }, round: 3 }
  - { tool: send_message, input: { to: stores, text: Reserve them. }, round: 3 }
mock: { first_token: 20, per_call: 0, answer: 20 }
