description: The same tool twice in a batch, log-normal latencies, and a prompt in Japanese
prompt: 東京と大阪の今日の天気と人口を調べて、比べてください。
tools:
  - name: get_weather
    description: Today's weather in a city.
    input_schema: &city
      type: object
      properties: { city: { type: string, description: "The city's name in English, such as Kyoto" } }
      required: [city]
    latency: { median: 800ms, p95: 2s }
  - name: get_population
    description: How many people live in a city.
    input_schema: *city
    latency: { median: 500ms, p95: 1.2s }
calls:
  - { id: tokyo-weather, tool: get_weather, input: { city: Tokyo }, returns: { sky: 晴れ, high_c: 11 } }
  - { id: osaka-weather, tool: get_weather, input: { city: Osaka }, returns: { sky: 曇り, high_c: 9 } }
  - { id: tokyo-people, tool: get_population, input: { city: Tokyo }, returns: { people: 14200000 } }
  - { id: osaka-people, tool: get_population, input: { city: Osaka }, returns: { people: 2800000 } }
