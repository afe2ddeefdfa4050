import { setFlagsFromString } from "node:v8";

/**
 * Sets V8 flags that limit the heap of a long-lived process, which otherwise grows to several times its live size. Call
 * it after start-up, because changing the flags invalidates Node's code cache.
 */
export const limitHeapGrowth = (): void =>
  setFlagsFromString("--semi-space-growth-factor=1 --heap-growing-percent=10 --optimize-for-size");
