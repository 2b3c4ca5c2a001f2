#!/usr/bin/env bash
# Installs the pinned frameworks and coding agents, and the Node 24 that they need.
set -euo pipefail
cd "$(dirname "$0")"

python3 -m venv .venv
.venv/bin/python -m pip install --quiet --requirement python/requirements.txt --editable ../../python
npm ci --no-audit --no-fund
PATH="$PWD/node_modules/.bin:$PATH" npm ci --no-audit --no-fund --prefix ../clients
cp ../../examples/coding-agents/agent-sdk.mjs ../clients/node_modules
