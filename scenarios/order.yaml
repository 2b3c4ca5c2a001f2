description: Three reads together; then two writes, which must run in order
system: You process orders for a parts wholesaler. Act without asking for confirmation.
prompt: >-
  Customer C-204 wants 12 units of part A-17, under quote Q-5531. Check the stock, the customer and the quote. If all is
  in order, create the invoice for the quoted total, and then email the customer to confirm.
tools:
  - name: get_stock
    description: Units on hand for one part.
    input_schema: { type: object, properties: { sku: { type: string } }, required: [sku] }
    latency: 900ms
    returns: { units: 40 }
  - name: get_customer
    description: A customer's email address and credit standing.
    input_schema: { type: object, properties: { customer_id: { type: string } }, required: [customer_id] }
    latency: 600ms
    returns: { email: purchasing@example.com, standing: good }
  - name: get_quote
    description: The total of a quote, and whether it is still valid.
    input_schema: { type: object, properties: { quote_id: { type: string } }, required: [quote_id] }
    latency: 750ms
    returns: { total_usd: 1386, valid: true }
  - name: create_invoice
    description: Bills a customer.
    effect: write
    input_schema:
      type: object
      properties: { customer_id: { type: string }, total_usd: { type: number } }
      required: [customer_id, total_usd]
    latency: 700ms
    returns: { invoice: created }
  - name: send_confirmation
    description: >-
      Emails a confirmation of the latest invoice. Calls run in the order given and stop at a failure, so this can
      follow create_invoice in the same response.
    effect: write
    input_schema: { type: object, properties: { to: { type: string } }, required: [to] }
    latency: 400ms
    returns: { email: sent }
calls:
  - { id: stock, tool: get_stock, input: { sku: A-17 } }
  - { id: customer, tool: get_customer, input: { customer_id: C-204 } }
  - { id: quote, tool: get_quote, input: { quote_id: Q-5531 } }
  - {
      id: invoice,
      tool: create_invoice,
      input: { customer_id: C-204, total_usd: 1386 },
      after: [stock, customer, quote],
    }
  - { id: email, tool: send_confirmation, input: { to: purchasing@example.com }, after: [stock, customer, quote] }
mock: { first_token: 500ms, per_call: 100ms, answer: 500ms }
