description: Forty lookups, of which eight may run at once
prompt: >-
  Which of these parts are out of stock?
  B-1000, R-1037, K-1074, T-1111, B-1148, R-1185, K-1222, T-1259, B-1296, R-1333, K-1370, T-1407, B-1444,
  R-1481, K-1518, T-1555, B-1592, R-1629, K-1666, T-1703, B-1740, R-1777, K-1814, T-1851, B-1888, R-1925,
  K-1962, T-1999, B-2036, R-2073, K-2110, T-2147, B-2184, R-2221, K-2258, T-2295, B-2332, R-2369, K-2406,
  T-2443.
max_concurrency: 8
tools:
  - name: get_stock
    description: Units on hand for one part.
    input_schema: { type: object, properties: { sku: { type: string } }, required: [sku] }
    latency: { median: 800ms, p95: 2s }
    returns: { units: 14 }
mock: { first_token: 900ms, per_call: 100ms, answer: 1s }
calls:
  - { id: B-1000, tool: get_stock, input: { sku: B-1000 } }
  - { id: R-1037, tool: get_stock, input: { sku: R-1037 } }
  - { id: K-1074, tool: get_stock, input: { sku: K-1074 } }
  - { id: T-1111, tool: get_stock, input: { sku: T-1111 } }
  - { id: B-1148, tool: get_stock, input: { sku: B-1148 } }
  - { id: R-1185, tool: get_stock, input: { sku: R-1185 } }
  - { id: K-1222, tool: get_stock, input: { sku: K-1222 }, returns: { units: 0 } }
  - { id: T-1259, tool: get_stock, input: { sku: T-1259 } }
  - { id: B-1296, tool: get_stock, input: { sku: B-1296 } }
  - { id: R-1333, tool: get_stock, input: { sku: R-1333 } }
  - { id: K-1370, tool: get_stock, input: { sku: K-1370 } }
  - { id: T-1407, tool: get_stock, input: { sku: T-1407 } }
  - { id: B-1444, tool: get_stock, input: { sku: B-1444 } }
  - { id: R-1481, tool: get_stock, input: { sku: R-1481 } }
  - { id: K-1518, tool: get_stock, input: { sku: K-1518 } }
  - { id: T-1555, tool: get_stock, input: { sku: T-1555 } }
  - { id: B-1592, tool: get_stock, input: { sku: B-1592 } }
  - { id: R-1629, tool: get_stock, input: { sku: R-1629 } }
  - { id: K-1666, tool: get_stock, input: { sku: K-1666 } }
  - { id: T-1703, tool: get_stock, input: { sku: T-1703 } }
  - { id: B-1740, tool: get_stock, input: { sku: B-1740 } }
  - { id: R-1777, tool: get_stock, input: { sku: R-1777 } }
  - { id: K-1814, tool: get_stock, input: { sku: K-1814 } }
  - { id: T-1851, tool: get_stock, input: { sku: T-1851 } }
  - { id: B-1888, tool: get_stock, input: { sku: B-1888 } }
  - { id: R-1925, tool: get_stock, input: { sku: R-1925 } }
  - { id: K-1962, tool: get_stock, input: { sku: K-1962 } }
  - { id: T-1999, tool: get_stock, input: { sku: T-1999 } }
  - { id: B-2036, tool: get_stock, input: { sku: B-2036 } }
  - { id: R-2073, tool: get_stock, input: { sku: R-2073 }, returns: { units: 0 } }
  - { id: K-2110, tool: get_stock, input: { sku: K-2110 } }
  - { id: T-2147, tool: get_stock, input: { sku: T-2147 } }
  - { id: B-2184, tool: get_stock, input: { sku: B-2184 } }
  - { id: R-2221, tool: get_stock, input: { sku: R-2221 } }
  - { id: K-2258, tool: get_stock, input: { sku: K-2258 } }
  - { id: T-2295, tool: get_stock, input: { sku: T-2295 } }
  - { id: B-2332, tool: get_stock, input: { sku: B-2332 } }
  - { id: R-2369, tool: get_stock, input: { sku: R-2369 } }
  - { id: K-2406, tool: get_stock, input: { sku: K-2406 } }
  - { id: T-2443, tool: get_stock, input: { sku: T-2443 } }
