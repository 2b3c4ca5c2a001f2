#!/bin/sh
# Codex, in an empty home folder.
HOME=$(mktemp -d) && cd "$HOME" || exit
trap 'rm -rf "$HOME"' EXIT
export CODEX_HOME="$HOME/.codex"
mkdir "$CODEX_HOME"
field() { node -p "JSON.stringify(require(process.env.ABREAST_MCP_CONFIG).mcpServers.abreast.$1)"; }

cat > "$CODEX_HOME/config.toml" <<END
model_provider = "abreast"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { plugins = false, apps = false, remote_plugin = false }

[model_providers.abreast]
name = "abreast"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"

[mcp_servers.abreast]
command = $(field command)
args = $(field args)
required = true
default_tools_approval_mode = "approve"
END
codex exec --skip-git-repo-check "$@" "$ABREAST_PROMPT"
