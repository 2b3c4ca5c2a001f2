description: A long chain with bulky results, in which a script saves round trips and tokens
prompt: Refund the latest order of buyer@example.com, if its parcel was lost.
tools:
  - { name: find_customer, description: The id of the customer with an email address., latency: 200ms }
  - { name: list_orders, description: A customer's orders., latency: 300ms }
  - { name: get_order, description: An order with its shipment., latency: 200ms }
  - { name: get_shipment, description: A shipment with its tracking code., latency: 200ms }
  - { name: track_parcel, description: Where a parcel is now., latency: 400ms }
  - { name: refund_order, description: Refunds an order., latency: 500ms, effect: write }
calls:
  - { tool: find_customer, input: { email: buyer@example.com }, returns: { customer: cus_7Q } }
  - tool: list_orders
    input: { customer: cus_7Q }
    after: [find_customer]
    returns:
      - { order: ord_51, placed: 2026-12-18, total: 84.5, items: [kettle, two mugs, a tin of tea] }
      - { order: ord_37, placed: 2026-09-02, total: 19.9, items: [a desk lamp] }
      - { order: ord_12, placed: 2026-03-27, total: 240, items: [an office chair, a floor mat] }
  - { tool: get_order, input: { order: ord_51 }, after: [list_orders], returns: { shipment: shp_9 } }
  - { tool: get_shipment, input: { shipment: shp_9 }, after: [get_order], returns: { tracking: ZX-9920 } }
  - { tool: track_parcel, input: { tracking: ZX-9920 }, after: [get_shipment], returns: { status: lost } }
  - { tool: refund_order, input: { order: ord_51 }, after: [track_parcel] }
