// Preload script. While the file `ARC_TEST_TRIGGER_FILE` exists, `Date` is two hours ahead of the system clock.
const { existsSync } = require("node:fs");

const RealDate = Date;
const getCurrentTime = () => RealDate.now() + (existsSync(process.env.ARC_TEST_TRIGGER_FILE) ? 2 * 3600 * 1000 : 0);

globalThis.Date = class extends RealDate {
  static now = getCurrentTime;

  constructor(...args) {
    super(...(args.length > 0 ? args : [getCurrentTime()]));
  }
};
