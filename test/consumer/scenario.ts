import { defineScenario } from "abreast";

export default defineScenario({
  prompt: "Can the order ship today?",
  tools: [
    { name: "get_stock", latency: "3s" },
    { name: "get_customer", latency: "2s" },
    { name: "get_quote", latency: 1000 },
  ],
  mock: { first_token: "500ms", per_call: "100ms", answer: "1s" },
});
