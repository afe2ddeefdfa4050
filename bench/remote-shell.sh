#!/bin/sh
# Replaces ssh: records the connection, waits for the simulated latency, and runs git's remote command on this machine.
for remote_command; do :; done
echo "$(date -u +%T.%3N) ${remote_command%% *}" >>"$BENCH/connections.log"
sleep "$BENCH_LATENCY_SECONDS"
exec sh -c "git ${remote_command#git-}"
