description: Two writes in one response, of which the first fails once
prompt: Create the invoice, and then email the customer to confirm.
tools:
  - { name: create_invoice, effect: write, latency: 200ms, fails: once, error: The ledger is locked. }
  - { name: send_confirmation, effect: write, latency: 100ms }
mock: { first_token: 100ms, per_call: 10ms, answer: 100ms }
