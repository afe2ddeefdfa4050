// Recognizes the messages with which git, ssh and forges reject a connection or a push.

const LOGIN_FAILURE_PATTERN =
  /Authentication failed|could not read (Username|Password)|Permission denied \(\w|Host key verification failed|HTTP Error: 401/;
const TRANSIENT_REJECTION_PATTERN =
  /Internal Server Error|fatal error in commit_refs|Unable to determine if workflow can be created or updated/i;
const LINEAR_HISTORY_PATTERN = /must not contain merge commits|linear history/i;

/** Whether `message` reports a rejected or missing credential or an unknown host key, which only the owner can fix. */
export const isLoginFailure = (message: string): boolean => LOGIN_FAILURE_PATTERN.test(message);

/** Git prints no errno for a failed write of a ref's lock file. */
const DISK_FULL_PATTERN = /No space left on device|Disk quota exceeded|Out of diskspace|couldn't write '/;

/** Whether `message` reports a fault of the forge or a full disk, after which the same push may succeed. */
export const isTransientRejection = (message: string): boolean =>
  TRANSIENT_REJECTION_PATTERN.test(message) || DISK_FULL_PATTERN.test(message);

export const isLinearHistoryRejection = (message: string): boolean => LINEAR_HISTORY_PATTERN.test(message);

export const PULL_REQUEST_METHOD_HINT = 'set integration.method = "pull_request"';
