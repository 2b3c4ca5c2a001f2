description: Runs writes one at a time, in order
prompt: Check the stock, and tell Ada what you find.
tools:
  - name: get_stock
    description: Gives the stock of one part.
    latency: 40
    input_schema: { properties: { sku: { type: string } }, required: [sku] }
  - { name: get_time, description: Gives the time., latency: 40, returns: It is half past nine. }
  - name: send_message
    description: Sends a message.
    input_schema: { properties: { to: { type: string }, text: { type: string } }, required: [to, text] }
    effect: write
    latency: 100
calls:
  - { tool: send_message, input: { to: Ada, text: The parts are in. }, returns: Message 1 was sent. }
  - { tool: send_message, input: { to: Ada, text: They ship today. }, returns: Message 2 was sent. }
mock: { first_token: 10, per_call: 10, answer: 10 }
