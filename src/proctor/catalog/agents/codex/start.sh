#!/bin/sh
# Starts Codex, or continues the session of an earlier try.
set -eu
codex=$(echo "$AGENT_ENV"/lib/python*/site-packages/codex_cli_bin/bin/codex)
set -f

# Codex runs commands in a login shell, and the system's profile may reset PATH.
printf "export PATH='%s'\n" "$PATH" > /home/.profile

mkdir -p /home/.codex
cat > /home/.codex/config.toml <<END
model_provider = "proctor"
web_search = "disabled"
check_for_update_on_startup = false
background_terminal_max_timeout = $((TIME_LIMIT_SECS * 1000))
analytics.enabled = false
features.plugins = false

# It ignores OPENAI_BASE_URL.
[model_providers.proctor]
name = "proctor"
base_url = "$OPENAI_BASE_URL"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
stream_idle_timeout_ms = 1800000
END

# Its own sandbox needs user namespaces, which ours refuses.
set -- "$codex" exec --model "$PROCTOR_MODEL" --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox $CODEX_OPTIONS
sessions() { find /home/.codex/sessions -name '*.jsonl' -exec cat {} + 2> /dev/null; }
count() { sessions | grep -c "$1" || true; }
ACTED='"type":"function_call"\|"type":"custom_tool_call"'
FULL='"codex_error_info":"context_window_exceeded"'

status=0 acted=-1 full=$(count "$FULL")
# A try that was stopped before the model first answered has nothing to continue.
if [ "$(count "$ACTED\|\"role\":\"assistant\"")" -gt 0 ]; then
    carry_on="You were stopped, and so were your commands. Carry on: $TIME_LIMIT_SECS seconds are left."
    "$@" resume --last "$carry_on" || status=$?
else
    "$@" - < /home/instructions.txt || status=$?
fi
# Codex exits when the provider finds its context full, and compacts it when it is next resumed.
while [ "$status" -ne 0 ] && [ "$(count "$FULL")" -gt "$full" ] && [ "$(count "$ACTED")" -gt "$acted" ]; do
    status=0 acted=$(count "$ACTED") full=$(count "$FULL")
    "$@" resume --last "Your context was full. Carry on with the task in /home/instructions.txt." || status=$?
done
exit "$status"
