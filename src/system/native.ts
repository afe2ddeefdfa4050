// System calls that have no stable Node API. `node:ffi` is loaded on first use, so read-only commands never load it.
import type { DynamicLibrary, FunctionSignature, WrappedFunctionFromSignature } from "node:ffi";
import { constants } from "node:os";
import { getSystemErrorName } from "node:util";

export const isLinux = process.platform === "linux";

const FLOCK_FLAGS = { shared: 1, exclusive: 2, nonBlocking: 4 };
const WAIT_FLAGS = { noHang: 1, exited: 4, noReap: 0x1000000 };
const PR_SET_CHILD_SUBREAPER = 36;
const RLIMIT_LOCKS = 10;
const SIGINFO_BYTES = 128;

/** Calls `useFeature` without the ExperimentalWarning that Node prints for `node:ffi` and `process.execve`. */
function withoutWarnings<T>(useFeature: () => T): T {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return useFeature();
  } finally {
    process.emitWarning = emitWarning;
  }
}

let runtime: { ffi: typeof import("node:ffi"); libc: DynamicLibrary; errnoPointer: bigint } | undefined;

function loadRuntime(): NonNullable<typeof runtime> {
  if (runtime) return runtime;
  const ffi = withoutWarnings(() => process.getBuiltinModule("node:ffi"));
  const libc = new ffi.DynamicLibrary(null);
  const errnoPointer = libc.getFunction(isLinux ? "__errno_location" : "__error", { return: "pointer" })();
  runtime = { ffi, libc, errnoPointer };
  return runtime;
}

type NativeFunction<Signature extends FunctionSignature> = (
  ...args: Parameters<WrappedFunctionFromSignature<Signature>>
) => ReturnType<WrappedFunctionFromSignature<Signature>>;

/** Returns a wrapper for the libc function `name`, which resolves the symbol on its first call. */
function bindFunction<const Signature extends FunctionSignature>(
  name: string,
  signature: Signature,
): NativeFunction<Signature> {
  let boundFunction: WrappedFunctionFromSignature<Signature> | undefined;
  return (...args) => {
    boundFunction ??= loadRuntime().libc.getFunction(name, signature);
    return Reflect.apply(boundFunction, undefined, args);
  };
}

const flock = bindFunction("flock", { arguments: ["int32", "int32"], return: "int32" });
const prctl = bindFunction("prctl", { arguments: ["int32", "int64", "int64", "int64", "int64"], return: "int32" });
const waitid = bindFunction("waitid", { arguments: ["int32", "int32", "pointer", "int32"], return: "int32" });
const waitpid = bindFunction("waitpid", { arguments: ["int32", "pointer", "int32"], return: "int32" });
const getrlimit = bindFunction("getrlimit", { arguments: ["int32", "pointer"], return: "int32" });
const setrlimit = bindFunction("setrlimit", { arguments: ["int32", "pointer"], return: "int32" });
const syncFilesystems = bindFunction("sync", { arguments: [], return: "void" });
const syncfs = bindFunction("syncfs", { arguments: ["int32"], return: "int32" });
const getenv = bindFunction("getenv", { arguments: ["string"], return: "pointer" });
const strlen = bindFunction("strlen", { arguments: ["pointer"], return: "uint64" });
const memset = bindFunction("memset", { arguments: ["pointer", "int32", "uint64"], return: "pointer" });

const getErrno = (): number => loadRuntime().ffi.getInt32(loadRuntime().errnoPointer);

function createSystemError(message: string, errno: number): Error {
  const code = getSystemErrorName(-errno);
  return Object.assign(new Error(`${message}: ${code}`), { code });
}

/** Acquires the kernel lock on `fd` without blocking. Returns false if another open file holds it. */
export function tryFlock(fd: number, mode: "shared" | "exclusive"): boolean {
  if (flock(fd, FLOCK_FLAGS[mode] | FLOCK_FLAGS.nonBlocking) === 0) return true;
  const errno = getErrno();
  if (errno === constants.errno.EWOULDBLOCK) return false;
  throw createSystemError("cannot acquire a file lock", errno);
}

/** Makes this process the parent of every descendant that is orphaned from now on. No effect outside Linux. */
export function enableChildSubreaper(): void {
  if (isLinux) prctl(PR_SET_CHILD_SUBREAPER, 1n, 0n, 0n, 0n);
}

/** Returns true if this process has a child that is running or not yet reaped. Linux only. */
export function hasChildProcesses(): boolean {
  return waitid(0, 0, Buffer.alloc(SIGINFO_BYTES), WAIT_FLAGS.exited | WAIT_FLAGS.noHang | WAIT_FLAGS.noReap) === 0;
}

/** Reaps the child `pid`, which Node did not start. Returns false while it is still running. */
export const reapChild = (pid: number): boolean => waitpid(pid, null, WAIT_FLAGS.noHang) !== 0;

/** Calls `start` with the soft `RLIMIT_LOCKS` set to `limit`. Linux passes it to children and never enforces it. */
export function withFileLockLimit<T>(limit: number, start: () => T): T {
  const previousLimits = new BigUint64Array(2);
  if (!isLinux || getrlimit(RLIMIT_LOCKS, previousLimits) !== 0) return start();
  setrlimit(RLIMIT_LOCKS, BigUint64Array.of(BigInt(limit), ...previousLimits.slice(1)));
  try {
    return start();
  } finally {
    setrlimit(RLIMIT_LOCKS, previousLimits);
  }
}

/** Flushes the whole file system that holds `fd`, which is faster than an fsync for each of thousands of files. */
export function flushFileSystem(fd: number): void {
  if (!isLinux) syncFilesystems();
  else if (syncfs(fd) !== 0) throw createSystemError("cannot flush to disk", getErrno());
}

/** Deletes the variable `name`, and zeroes its value in the initial environment block, which `/proc` and `ps` show. */
export function eraseEnvironmentVariable(name: string): void {
  const valuePointer = getenv(name);
  // The length comes from `strlen`, because a value that is not valid UTF-8 has a different length once decoded.
  if (valuePointer) memset(valuePointer, 0, strlen(valuePointer));
  delete process.env[name];
}

/** Replaces this process with the program at `path`, keeping the pid. Returns the error if that fails. */
export function replaceProcessImage(path: string, argv: string[]): Error {
  let code = "execve is not available";
  try {
    withoutWarnings(() => process.execve?.(path, argv, process.env));
  } catch (error) {
    code = (error as NodeJS.ErrnoException).code ?? String(error);
  }
  return Object.assign(new Error(`cannot run ${path}: ${code}`), { code });
}
