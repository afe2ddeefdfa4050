// Preload script. While the file `ARC_TEST_TRIGGER_FILE` exists, writes to paths that start with `ARC_TEST_PATH_PREFIX`
// fail with `ARC_TEST_ERROR_CODE`. `ENOSPC` simulates a full disk: half of the data is written, and removals succeed.
const fs = require("node:fs");

const { ARC_TEST_TRIGGER_FILE: triggerFile, ARC_TEST_PATH_PREFIX: pathPrefix, ARC_TEST_ERROR_CODE: code } = process.env;

for (const name of ["writeFileSync", "appendFileSync", ...(code === "ENOSPC" ? [] : ["rmSync"])]) {
  const originalFunction = fs[name];
  fs[name] = (path, ...rest) => {
    if (!String(path).startsWith(pathPrefix) || !fs.existsSync(triggerFile)) return originalFunction(path, ...rest);
    if (name === "writeFileSync" && code === "ENOSPC") originalFunction(path, rest[0].slice(0, rest[0].length / 2));
    throw Object.assign(new Error(`${code}: cannot write, ${path}`), { code });
  };
}
