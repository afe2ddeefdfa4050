export type CryptState = "locked" | "unlocked" | null;

/** Git's installation and configuration. */
export interface GitConfig {
  /** Returns the last value of `key` in any scope, or `null` if it is unset. */
  getSetting(key: string): Promise<string | null>;
  /** Returns git's version, such as `2.39.5`. */
  getVersion(): Promise<string>;
  /** Returns the committer as `Name <email>`. Throws if git cannot determine it. */
  getIdentity(): Promise<string>;
  /** Returns the git-crypt state of the owner's checkout, or `null` if the repository does not use git-crypt. */
  getCryptState(): CryptState;
}
