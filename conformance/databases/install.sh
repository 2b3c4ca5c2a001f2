#!/usr/bin/env bash
# Installs the pinned drivers into this folder.
set -euo pipefail
cd "$(dirname "$0")"

python3 -m venv .venv
.venv/bin/python -m pip install --quiet --requirement requirements.txt --editable ../../python
npm ci --no-audit --no-fund
