description: Each call needs the result before it, so there is nothing to batch
prompt: Where is the latest order of the customer whose email address is buyer@example.com?
tools:
  - name: find_customer
    description: The id of the customer with an email address.
    input_schema: { type: object, properties: { email: { type: string } }, required: [email] }
    latency: 700ms
  - name: get_latest_order
    description: A customer's latest order, with its tracking code.
    input_schema: { type: object, properties: { customer_id: { type: string } }, required: [customer_id] }
    latency: 1.1s
  - name: track_parcel
    description: Where a parcel is now.
    input_schema: { type: object, properties: { tracking_code: { type: string } }, required: [tracking_code] }
    latency: 1.6s
# Results stand on the calls, not the tools, so a guessed id finds nothing.
calls:
  - id: customer
    tool: find_customer
    input: { email: buyer@example.com }
    returns: { customer_id: cus_7Qx2m9 }
  - id: order
    tool: get_latest_order
    input: { customer_id: cus_7Qx2m9 }
    after: [customer]
    returns: { order_id: ord_51Kd, tracking_code: ZX-9920-4471 }
  - id: parcel
    tool: track_parcel
    input: { tracking_code: ZX-9920-4471 }
    after: [order]
    returns: { status: out for delivery, city: Leeds }
