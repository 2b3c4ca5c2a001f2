#!/bin/sh
# Claude Code with its default settings, in an empty home folder. It may call abreast's tools without asking.
HOME=$(mktemp -d) && cd "$HOME" || exit
trap 'rm -rf "$HOME"' EXIT
unset CLAUDE_CONFIG_DIR
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_TELEMETRY=1 DISABLE_ERROR_REPORTING=1 DISABLE_AUTOUPDATER=1
export CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1

claude -p "$ABREAST_PROMPT" --model "$ABREAST_MODEL" --mcp-config "$ABREAST_MCP_CONFIG" --strict-mcp-config \
  --allowedTools mcp__abreast --permission-mode dontAsk "$@"
