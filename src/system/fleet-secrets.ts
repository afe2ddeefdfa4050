import { ArcError } from "../model/errors.ts";
import { eraseEnvironmentVariable } from "./native.ts";

const FLEET_VARIABLE_PREFIX = "ARC_FLEET_";
/** Any Redis client can read signed messages, and could brute-force a short secret offline. */
const MIN_SECRET_LENGTH = 16;

/** Returns `ARC_FLEET_SECRET`, the HMAC key for fleet messages. Throws if it is unset or too short. */
export function getFleetSecret(): string {
  const secret = process.env.ARC_FLEET_SECRET?.trim();
  if (secret && secret.length >= MIN_SECRET_LENGTH) return secret;
  throw new ArcError(
    "refused",
    `a fleet needs ARC_FLEET_SECRET, which ${secret ? `has fewer than ${MIN_SECRET_LENGTH} characters` : "is not set"}`,
    "generate one with `openssl rand -hex 32`, and export it for the loop and for every runner",
  );
}

/**
 * Erases all `ARC_FLEET_*` variables, which other processes of the same user could read from `/proc`. Call it after
 * reading them.
 */
export function eraseFleetSecrets(): void {
  for (const name of Object.keys(process.env))
    if (name.startsWith(FLEET_VARIABLE_PREFIX)) eraseEnvironmentVariable(name);
}

/** Returns `process.env` without the `ARC_FLEET_*` variables, for child processes that are not fleet components. */
export const getEnvironmentWithoutFleetSecrets = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith(FLEET_VARIABLE_PREFIX)));
