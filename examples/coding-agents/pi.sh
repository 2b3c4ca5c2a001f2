#!/bin/sh
# pi, in an empty home folder.
HOME=$(mktemp -d) && cd "$HOME" || exit
trap 'rm -rf "$HOME"' EXIT
export PI_CODING_AGENT_DIR="$HOME/.pi" PI_OFFLINE=1 PI_SKIP_VERSION_CHECK=1 PI_TELEMETRY=0
mkdir .pi

echo "{\"providers\": {\"anthropic\": {\"baseUrl\": \"$ANTHROPIC_BASE_URL\"}}}" > .pi/models.json
cp "$ABREAST_MCP_CONFIG" .pi/mcp.json
pi --provider anthropic --model "$ABREAST_MODEL" --no-session "$@" -p "$ABREAST_PROMPT"
