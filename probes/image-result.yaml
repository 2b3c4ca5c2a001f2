description: Lets no image come between the results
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
  - tool: get_stock
    input: { sku: P01 }
    returns: data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==
  - { tool: get_stock, input: { sku: P02 }, returns: Part P02 is on shelf 102. }
mock: { first_token: 10, per_call: 10, answer: 10 }
