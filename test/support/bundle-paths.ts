import { fileURLToPath } from "node:url";

/** Path of the bundle of `create-plan-main.ts`. */
export const CREATE_PLAN_BUNDLE = fileURLToPath(new URL("../../.cache/test/create-plan.cjs", import.meta.url));
