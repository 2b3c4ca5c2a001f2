description: Tool use is forced while gathering, then turned off for the answer
model: claude-haiku-5-5 # the current Opus, Sonnet and Fable refuse "any"
prompt: Write this morning's summary for the store manager, covering sales, inventory and alerts.
tool_choice: { gather: any, answer: none }
tools:
  - name: get_sales
    description: Yesterday's revenue and number of orders.
    latency: 1.8s
    returns: { revenue_usd: 18240, orders: 312 }
  - name: get_inventory
    description: Products that are running low.
    latency: 1.2s
    returns: { low: [oat milk, paper cups] }
  - name: get_alerts
    description: Open alerts from the store's equipment.
    latency: 600ms
    returns: { alerts: [Freezer 2 is above -15 °C] }
