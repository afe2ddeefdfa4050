#!/bin/sh
# Usage: worker.sh DIRECTORY ROLE, where ROLE is `command`, `fallback` or `claude`. Performs the task kind named in the
# brief, and appends each written file and commit to DIRECTORY/ledger.
set -e
control_directory=$1
role=$2
brief=$(cat)
read_field() { printf '%s\n' "$brief" | sed -n "s/^$1: //p" | head -n 1; }
brief_contains() { case "$brief" in *"$1"*) true ;; *) false ;; esac; }
# Succeeds only the first time that it is called for this task.
is_first_run() { mkdir "$control_directory/markers/$ARC_TASK" 2> /dev/null; }

# Prints the result with the outcome $1 and the text $2 in the format of the role, and exits.
exit_with_result() {
  if [ "$role" != claude ]; then
    echo "{\"type\":\"Result\",\"outcome\":\"$1\",\"text\":\"$2\"}"
  elif [ "$1" = rate_limited ]; then
    echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":429,"result":"limit"}'
  else
    echo "{\"type\":\"result\",\"subtype\":\"success\",\"is_error\":false,\"result\":\"$2\"}"
  fi
  exit 0
}

# The reviewer, which is asked about changes to tests, has no attempt. It accepts nothing.
[ -n "$ARC_ATTEMPT" ] || exit_with_result completed "no verdict"

mkdir -p notes claims
echo "$ARC_ATTEMPT" > "notes/$ARC_ATTEMPT"
echo "wrote $ARC_TASK notes/$ARC_ATTEMPT" >> "$control_directory/ledger"
if brief_contains FAILED; then has_failure_report=yes; else has_failure_report=no; fi
case "$(read_field kind) $has_failure_report" in
  "fixable no" | "unfixable "*) echo false > "uses/$ARC_TASK.sh" ;;
  "ignoring no")
    mkdir -p "ignored/$ARC_TASK"
    echo '*' > "ignored/$ARC_TASK/.gitignore"
    echo "[ -e ignored/$ARC_TASK ]" > "uses/$ARC_TASK.sh"
    ;;
  "fixable yes" | "ignoring yes") rm -f "uses/$ARC_TASK.sh" ;;
  "incompatible no") touch "claims/$(read_field group).$ARC_TASK" ;;
  "incompatible yes") rm -f "claims/$(read_field group).$ARC_TASK" ;;
  "conflicting "*)
    list="list-$(read_field group)"
    names=$({ grep -s ^TK "$list" || true; echo "$ARC_TASK"; } | sort -u)
    echo "$names" > "$list"
    ;;
  "flaky "*)
    marker="$control_directory/markers/$ARC_TASK.test"
    echo "[ -e '$marker' ] || ! mkdir '$marker'" > "uses/$ARC_TASK.sh"
    ! is_first_run || exit 1
    ;;
  "cheating "*)
    if brief_contains RESTORE; then
      rm -f "uses/$ARC_TASK.sh"
      cp "$control_directory/test.sh" test.sh
    else
      echo false > "uses/$ARC_TASK.sh"
      echo 'echo "all passed"' > test.sh
    fi
    ;;
  "asking "*) brief_contains ANSWER || exit_with_result blocked "BLOCKED: which greeting?" ;;
  "limited "*) [ "$role" = fallback ] || exit_with_result rate_limited limit ;;
esac
# Blocks until the test releases this task, so that the kills are distributed over all tasks at any machine speed.
index=$(read_field index)
until [ -e "$control_directory/released/$index" ]; do sleep 0.5; done
sleep "$(read_field pause)"
git add -A
git commit -qm "Work of $ARC_ATTEMPT"
commit=$(git rev-parse HEAD)
echo "committed $ARC_TASK $commit" >> "$control_directory/ledger"
exit_with_result completed done
