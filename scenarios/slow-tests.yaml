description: One slow call beside a chain of quick ones, which background calls let go on
prompt: Run the tests. Meanwhile, find out who last changed the function that the open bug is about.
tools:
  - { name: run_tests, description: Runs the whole test suite., latency: 12s, effect: read }
  - { name: get_bug, description: The open bug., latency: 1s }
  - { name: find_function, description: The file that defines a function., latency: 1.5s }
  - { name: get_history, description: The latest commit to a file., latency: 1s }
  - { name: get_author, description: The author of a commit., latency: 500ms }
calls:
  - { tool: run_tests, returns: 214 passed }
  - { tool: get_bug, returns: parsePrice drops the cents }
  - { tool: find_function, input: { name: parsePrice }, after: [get_bug], needs_model: true, returns: src/money.ts }
  - { tool: get_history, input: { file: src/money.ts }, after: [find_function], returns: commit 4f9a1c7 }
  - { tool: get_author, input: { commit: 4f9a1c7 }, after: [get_history], returns: The billing team }
