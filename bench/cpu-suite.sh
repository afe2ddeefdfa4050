#!/bin/sh
# A suite that needs the whole machine: each of $1 processes runs until it has used $2 seconds of CPU time.
for _ in $(seq "$1"); do
  node -e "for (let usage; (usage = process.cpuUsage()).user + usage.system < $2 * 1e6; );" &
done
wait
