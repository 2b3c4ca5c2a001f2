description: Keeps to a limit on calls at once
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
  - { tool: get_stock, input: { sku: P01 }, latency: 150, returns: Part P01 is on shelf 101. }
  - { tool: get_stock, input: { sku: P02 }, latency: 150, returns: Part P02 is on shelf 102. }
  - { tool: get_stock, input: { sku: P03 }, latency: 150, returns: Part P03 is on shelf 103. }
  - { tool: get_stock, input: { sku: P04 }, latency: 150, returns: Part P04 is on shelf 104. }
  - { tool: get_stock, input: { sku: P05 }, latency: 150, returns: Part P05 is on shelf 105. }
  - { tool: get_stock, input: { sku: P06 }, latency: 150, returns: Part P06 is on shelf 106. }
  - { tool: get_stock, input: { sku: P07 }, latency: 150, returns: Part P07 is on shelf 107. }
  - { tool: get_stock, input: { sku: P08 }, latency: 150, returns: Part P08 is on shelf 108. }
  - { tool: get_stock, input: { sku: P09 }, latency: 150, returns: Part P09 is on shelf 109. }
  - { tool: get_stock, input: { sku: P10 }, latency: 150, returns: Part P10 is on shelf 110. }
  - { tool: get_stock, input: { sku: P11 }, latency: 150, returns: Part P11 is on shelf 111. }
  - { tool: get_stock, input: { sku: P12 }, latency: 150, returns: Part P12 is on shelf 112. }
max_concurrency: 3
mock: { first_token: 10, per_call: 1, answer: 10 }
