model: smollm2
prompt: What is the weather in Lisbon and in Oslo?
max_tokens: 100
tools:
  - name: get_weather
    description: The forecast for a city.
    input_schema: { type: object, properties: { city: { type: string } }, required: [city] }
    latency: 1.5s
    returns: { sky: sunny }
calls:
  - { tool: get_weather, input: { city: Lisbon } }
  - { tool: get_weather, input: { city: Oslo } }
