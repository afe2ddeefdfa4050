#!/bin/sh
# Codex as a command worker, in Codex's own sandbox. Needs codex, git and node. In config.toml:
#
#   [worker]
#   command = ["/absolute/path/to/codex-worker.sh"]
#
# Further elements of the array go to `codex exec`. Every attempt is a new Codex session, so leave
# worker.rework_session at "fresh".

report_path="$ARC_STATE_DIR/codex-report.txt"

# Prints the Result line and exits: $1 is the outcome, and $2 is appended to Codex's last message.
exit_with_result() {
  node -e '
    const [outcome, note] = process.argv.slice(1);
    const text = [require("fs").readFileSync(0, "utf8").trim(), note].filter(Boolean).join("\n\n");
    console.log(JSON.stringify({ type: "Result", outcome, text }));
  ' "$1" "$2" <"$report_path"
  exit
}

# Commits all changes. Also completes a merge in progress, unless conflict markers remain.
commit_changes() {
  if git rev-parse --quiet --verify MERGE_HEAD >/dev/null; then
    ! git diff --check HEAD | grep 'conflict marker' && git add --all && git commit --quiet --no-edit
  else
    git add --all && { git diff --cached --quiet || git commit --quiet --message "Work on $ARC_TASK"; }
  fi
}

# ARC_STATE_DIR persists across attempts, so truncate the previous attempt's report.
: >"$report_path"

# Codex's sandbox cannot write to the git directory, so the commit is made here, afterwards.
{
  printf 'Edit the files, but do not stage or commit them: that is done for you when you finish.\n\n'
  cat
} | codex exec --json --cd "$ARC_WORKTREE" --sandbox workspace-write --output-last-message "$report_path" "$@" - ||
  exit_with_result error "codex exited with $?"

commit_output=$(commit_changes 2>&1) || exit_with_result error "the commit failed: $commit_output"
exit_with_result completed ""
