# Copy to .github/workflows/. It expects abreast among the project's dev dependencies, and scenarios in scenarios/.
name: Parallel tool calls

on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          cache: npm
      - run: npm ci

      - name: Gate the agent's loop, against the mock
        run: npx --no-install abreast gate scenarios --agent "node agent.js" --out reports/loop.md --out reports/loop.xml

      - name: Gate the prompt, against the real model
        # Pull requests from forks get no secrets.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: npx --no-install abreast gate scenarios --live --max-cost 1 --out reports/prompt.md --out reports/prompt.html

      - name: Write the job summary
        if: ${{ !cancelled() }}
        run: cat reports/*.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: abreast
          path: reports/
