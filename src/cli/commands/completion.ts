import type { Command } from "@commander-js/extra-typings";
import { createChoiceParser } from "../argument-parsers.ts";
import { writeStdout } from "../terminal.ts";
import { FILE_COMPLETION } from "./complete.ts";

/** Each script passes the typed words to `radian arc complete`, so it does not change when a command is added. */
const COMPLETION_SCRIPTS = {
  bash: `_radian_arc() {
  local IFS=$'\\n' words=("\${COMP_WORDS[@]:1:COMP_CWORD}")
  [[ \${1##*/} == arc ]] && words=(arc "\${words[@]}")
  COMPREPLY=($(radian arc complete -- "\${words[@]}" 2>/dev/null | cut -f1))
  if [[ \${COMPREPLY[0]} == ${FILE_COMPLETION} ]]; then
    compopt -o default 2>/dev/null
    COMPREPLY=()
  fi
}
complete -F _radian_arc radian arc`,
  zsh: `_radian_arc() {
  local -a args=("\${(@)words[2,CURRENT]}") candidates
  [[ \${words[1]:t} == arc ]] && args=(arc "\${args[@]}")
  candidates=(\${(f)"$(radian arc complete -- "\${args[@]}" 2>/dev/null)"})
  if [[ $candidates[1] == ${FILE_COMPLETION} ]]; then
    _files
  else
    candidates=("\${(@)candidates/$'\\t'/:}")
    _describe arc candidates -U
  fi
}
compdef _radian_arc radian arc`,
  fish: `function __radian_arc
    set -l args (commandline -opc)
    set -l word (commandline -ct)
    string match -qr '(^|/)arc$' -- $args[1]; and set args radian arc $args[2..]
    set -l candidates (radian arc complete -- $args[2..] "$word" 2>/dev/null)
    if test "$candidates[1]" = ${FILE_COMPLETION}
        __fish_complete_path "$word"
    else
        string join \\n -- $candidates
    end
end
complete -c radian -c arc -f -a '(__radian_arc)'`,
};

export function registerCompletionCommand(program: Command): void {
  program
    .command("completion")
    .summary("print a shell's completion script")
    .description("Prints a shell script that completes commands, flags, and the ids of plans and tasks.")
    .argument("<shell>", "bash, zsh or fish", createChoiceParser(["bash", "zsh", "fish"]))
    .addHelpText(
      "after",
      '\nIn ~/.bashrc or ~/.zshrc:\n  eval "$(radian arc completion bash)"    # or zsh, after compinit\nIn config.fish:\n  radian arc completion fish | source',
    )
    .action((shell) => writeStdout(COMPLETION_SCRIPTS[shell]));
}
