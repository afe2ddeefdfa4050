// The well-known system, credential and socket paths.
import { constants, existsSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { splitWords } from "../model/text.ts";
import { tryLstat } from "../system/directories.ts";
import { listDirectory } from "../system/files.ts";

/** The readable system paths of Linux and macOS. `/etc/resolv.conf` is listed because it can be a symlink to `/run`. */
export const SYSTEM_PATHS = splitWords(`
  /usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /etc/resolv.conf /opt /sys /snap /nix/store /nix/var/nix/profiles
  /gnu/store /run/current-system /home/linuxbrew/.linuxbrew /var/cache/fontconfig /var/lib/ca-certificates
  /var/lib/sss/mc /System /Library /Applications /private/var/db /private/var/select`);

/** The system directories in which people also keep projects. */
const PROJECT_PARENT_PATHS = splitWords("/opt /usr/src /usr/local/src");

/** Returns the paths in the system directories that hold secrets. */
export const listSystemSecretPaths = (): string[] => [
  ...listEntryPaths("/etc").filter(isPrivileged),
  ...splitWords("/etc/ssh /etc/ssl/private /etc/letsencrypt /etc/rancher /etc/environment"),
  ...PROJECT_PARENT_PATHS.flatMap(listPrivateProjects),
];

/** Returns the entries of `parentPath` that other users cannot read, or that contain an `.env` file. */
export const listPrivateProjects = (parentPath: string): string[] =>
  listEntryPaths(parentPath).filter(
    (path) =>
      isPrivileged(path) || [".env", ".env.local", ".env.production"].some((name) => existsSync(join(path, name))),
  );

const listEntryPaths = (directory: string): string[] => listDirectory(directory).map((name) => join(directory, name));

const isPrivileged = (path: string): boolean => ((tryLstat(path)?.mode ?? constants.S_IROTH) & constants.S_IROTH) === 0;

/** Returns the directories that start empty in a sandbox, and whose changes are discarded. */
export function listPrivateDirectories(): string[] {
  const xdgHomes = ["CACHE", "CONFIG", "DATA", "STATE"].map((name) => process.env[`XDG_${name}_HOME`]);
  const paths = ["/tmp", "/var/tmp", `/run/user/${process.getuid?.()}`, ...filterAbsolutePaths(homedir(), ...xdgHomes)];
  return paths.filter((path) => path !== "/");
}

/** Returns the paths of arc's secrets, and of credentials that grant push access. */
export function listCredentialPaths(): string[] {
  const { XDG_CONFIG_HOME, SSH_AUTH_SOCK, GH_CONFIG_DIR, GLAB_CONFIG_DIR, GNUPGHOME } = process.env;
  const configHome = XDG_CONFIG_HOME || join(homedir(), ".config");
  return [
    ...resolveHomePaths(
      ".radian/credentials",
      ".ssh",
      ".gnupg",
      ".netrc",
      ".git-credentials",
      ".git-credential-cache",
      ".gcm",
    ),
    ...["git/credentials", "gh", "hub", "glab-cli", "tea"].map((name) => join(configHome, name)),
    join(getCacheHome(), "git/credential"),
    ...filterAbsolutePaths(SSH_AUTH_SOCK, GH_CONFIG_DIR, GLAB_CONFIG_DIR, GNUPGHOME),
  ];
}

/** Returns the directory of the cooldowns that all of the user's repositories share. */
export const getCooldownDirectory = (): string => join(homedir(), ".radian/cooldowns");

/** Returns the container runtime sockets. A client of one can mount any host directory. */
export function listContainerSocketPaths(): string[] {
  return [
    "/var/run/docker.sock",
    "/run/podman/podman.sock",
    ...resolveHomePaths(".docker/run/docker.sock", ".docker/desktop/docker.sock"),
    ...filterAbsolutePaths(process.env.DOCKER_HOST?.replace(/^unix:\/\//, "")),
  ];
}

const getCacheHome = (): string => resolve(homedir(), process.env.XDG_CACHE_HOME || ".cache");

const resolveHomePaths = (...names: string[]): string[] => names.map((name) => join(homedir(), name));

const filterAbsolutePaths = (...paths: (string | undefined)[]): string[] =>
  paths.filter((path): path is string => path !== undefined && isAbsolute(path));
