#!/bin/sh
# Stub agent for every benchmarked tool: sleeps for the task's duration, runs its edit script if it has one,
# writes a marker file and commits.
case $1 in --version) echo "2.1.0 (Claude Code)"; exit ;; esac
prompt=${ARC_TASK:-$*}
case $prompt in *job-[0-9]*) ;; *) prompt=$(cat) ;; esac
case $prompt in *"Your Task"*) prompt=${prompt#*"Your Task"} ;; esac
number=${prompt#*job-}
name=job-${number%%[!0-9]*}
echo "$name" >>"$BENCH/worker-runs.log"
read -r seconds <"$BENCH/tasks/$name.seconds"
[ "$seconds" = 0 ] || sleep "$seconds"
script=$BENCH/tasks/$name.change
[ ! -e "out/$name.txt" ] || script=$BENCH/tasks/$name.rework
[ ! -e "$script" ] || sh -e "$script" >&2 || exit 1
[ -d out ] || mkdir out
echo "$name" >>"out/$name.txt"
git add -f "out/$name.txt" && git commit -qm "Do $name" || exit 1
if [ -n "$ARC_TASK" ] && [ "$1" != -p ]; then
  echo '{"type":"Result","outcome":"completed","text":"done"}'
else
  echo '{"type":"assistant","message":{"content":[{"type":"text","text":"<promise>COMPLETE</promise>"}]}}'
  echo '{"type":"result","subtype":"success","is_error":false,"result":"<promise>COMPLETE</promise>","usage":{"input_tokens":1,"output_tokens":1}}'
fi
