// Hashes what a command gets from the machine: its environment variables and the installed programs.
import { readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { isJobSandboxed } from "../model/flow.ts";
import { splitWords } from "../model/text.ts";
import { buildSandboxEnvironment, createNameMatcher } from "../sandbox/environment.ts";
import { listDirectory } from "../system/files.ts";
import { computeSha256 } from "../system/hash.ts";
import { type CheckoutClient, getInheritedEnvironment } from "./client.ts";

/**
 * The variables that describe a shell, a terminal, a login session, a service manager or the calling agent, and those that
 * arc replaces. A name that is missing from this list can only cause another run.
 */
const SESSION_VARIABLES = splitWords(`
  ARC_* PWD OLDPWD HUSKY VIRTUAL_ENV* _ __* SHLVL SHELL SHELL_* PS? PROMPT* HIST* BASH_FUNC_* ZSH* FPATH MAIL MOTD_SHOWN
  EDITOR VISUAL PAGER GIT_EDITOR GIT_PAGER BROWSER LESS* MANPATH INFOPATH LS_COLORS LSCOLORS TMPDIR TMP TEMP
  TERM TERM_* TERMINFO* TERMINAL_* COLORTERM COLORFGBG COLUMNS LINES TTY GPG_TTY WINDOW* STY TMUX* ZELLIJ* NVIM* VIM*
  ITERM_* LC_TERMINAL* KITTY_* WEZTERM_* ALACRITTY_* GHOSTTY_* KONSOLE_* VTE_* WT_* WSL_INTEROP VSCODE_* CURSOR_*
  SSH_* GIT_ASKPASS DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_* DESKTOP_* GNOME_* KDE_* SESSION_MANAGER SECURITYSESSIONID
  XDG_SESSION_* XDG_SEAT* XDG_VTNR XDG_RUNTIME_DIR XDG_CURRENT_DESKTOP XDG_ACTIVATION_TOKEN XPC_* COMMAND_MODE
  INVOCATION_ID JOURNAL_STREAM MANAGERPID* SYSTEMD_* MEMORY_PRESSURE_* STARSHIP_* ATUIN_* DIRENV_* FNM_MULTISHELL_PATH
  CLAUDECODE CLAUDE_CODE_* CODEX_* GEMINI_CLI* OPENCODE*`);

/** The files in the home directory that select the version behind a version manager's shims. */
const VERSION_SELECTION_FILES = splitWords(`
  .tool-versions .config/mise/config.toml .pyenv/version .rbenv/version .nodenv/version .goenv/version .jenv/version
  .volta/tools/user/platform.json`);

/** A larger directory belongs to a package manager, which replaces a file by a rename and so changes the directory. */
const MAX_INSPECTED_ENTRIES = 512;

/**
 * Returns a hash that changes with the variables that the commands of `client` inherit, and with the programs on `PATH`.
 * It does not depend on the session, the checkout or the slot.
 */
export function computeEnvironmentDigest(client: CheckoutClient): string {
  const allowedNames = client.config.sandbox.env;
  const inheritedEnv = getInheritedEnvironment(allowedNames);
  const { PATH = "", ...env } = isJobSandboxed(client)
    ? buildSandboxEnvironment(inheritedEnv, allowedNames)
    : inheritedEnv;
  const isSessionVariable = createNameMatcher(SESSION_VARIABLES);
  const variables = Object.keys(env)
    .filter((name) => allowedNames.includes(name) || !isSessionVariable(name))
    .sort()
    .map((name) => [name, env[name]]);
  // rustup's shims stay the same when it updates a toolchain.
  const rustupHome = env.RUSTUP_HOME || join(homedir(), ".rustup");
  const toolchainRoot = join(rustupHome, "toolchains");
  const toolchainDirectories = (tryStat(toolchainRoot) ? listDirectory(toolchainRoot) : [])
    .sort()
    .map((name) => join(toolchainRoot, name, "bin"));
  // A relative entry refers to the tested tree.
  const programs = [...new Set([...PATH.split(delimiter), ...toolchainDirectories])].flatMap((directory) =>
    isAbsolute(directory) ? listProgramIdentities(directory) : [directory],
  );
  const selections = [
    ...VERSION_SELECTION_FILES.map((name) => join(homedir(), name)),
    join(rustupHome, "settings.toml"),
  ]
    .map(tryStat)
    .map((stat) => stat && formatIdentity(stat));
  return computeSha256(JSON.stringify([variables, [...new Set(programs)], selections]));
}

/**
 * Follows symlinks, so the result is the same for each path to `directory`, such as the one that fnm creates for a
 * shell.
 */
function listProgramIdentities(directory: string): string[] {
  try {
    const realDirectory = realpathSync.native(directory);
    const entries = readdirSync(realDirectory, { withFileTypes: true });
    const isLarge = entries.length > MAX_INSPECTED_ENTRIES;
    const identities = entries
      .filter((entry) => !isLarge || entry.isSymbolicLink())
      .flatMap(({ name }) => {
        const path = `${realDirectory}/${name}`;
        const stat = tryStat(path);
        return stat?.isFile() && stat.mode & 0o111 ? `${path}:${formatIdentity(stat)}` : [];
      })
      .sort();
    return isLarge ? [...identities, `${realDirectory}:${formatIdentity(statSync(realDirectory))}`] : identities;
  } catch {
    // The shell also skips a PATH entry that it cannot search.
    return [];
  }
}

const formatIdentity = ({ ino, size, mtimeMs }: Stats): string => `${ino}:${size}:${mtimeMs}`;

/** Returns `undefined` if `path` is missing, inaccessible or a symlink loop. */
function tryStat(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}
