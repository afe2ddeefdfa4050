// Recognizes credentials in variables and in configuration files.

const SECRET_NAME_PATTERN = /token|secret|pass|credential|auth(?!or)|key$|key_|username|extraheader|cookie/i;

/** Returns true if a variable or a configuration key with this `name` conventionally holds a credential. */
export const isSecretName = (name: string): boolean => SECRET_NAME_PATTERN.test(name);

/** Removes `user:password@` from every HTTP URL in `text`. */
export const removeUrlCredentials = (text: string): string => text.replace(/(https?:\/\/)[^\s/"]{1,4096}@/gi, "$1");

/** The variables from which arc reads a forge's token. */
export const FORGE_TOKEN_VARIABLES = [
  "GH_TOKEN",
  "GITHUB_TOKEN",
  "GH_ENTERPRISE_TOKEN",
  "GITHUB_ENTERPRISE_TOKEN",
  "GITEA_TOKEN",
  "FORGEJO_TOKEN",
];
