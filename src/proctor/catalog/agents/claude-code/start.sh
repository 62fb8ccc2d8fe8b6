#!/bin/sh
# Starts Claude Code, or continues the session of an earlier try.
set -eu
claude=$(echo "$AGENT_ENV"/lib/python*/site-packages/claude_agent_sdk/_bundled/claude)
set -f

# It runs commands in a login shell, and the system's profile may reset PATH.
printf "export PATH='%s'\n" "$PATH" > /home/.profile

export BASH_DEFAULT_TIMEOUT_MS=$((TIME_LIMIT_SECS * 1000)) BASH_MAX_TIMEOUT_MS=$((TIME_LIMIT_SECS * 1000))
export ANTHROPIC_DEFAULT_HAIKU_MODEL="$PROCTOR_SECOND_MODEL"
export ANTHROPIC_DEFAULT_SONNET_MODEL="$PROCTOR_MODEL" ANTHROPIC_DEFAULT_OPUS_MODEL="$PROCTOR_MODEL"

# Both web tools go through Anthropic's servers.
set -- "$claude" --print --model "$PROCTOR_MODEL" --disallowed-tools WebSearch,WebFetch \
    --dangerously-skip-permissions --output-format stream-json --verbose $CLAUDE_OPTIONS
# A try that was stopped before the model first answered has nothing to continue.
if grep -rqs '"role":"assistant"' /home/.claude/projects; then
    exec "$@" --continue <<END
You were stopped, and so were your commands. Carry on: $TIME_LIMIT_SECS seconds are left.
END
fi
exec "$@" < /home/instructions.txt
