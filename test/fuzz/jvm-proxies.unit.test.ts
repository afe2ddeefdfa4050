import { expect } from "vitest";
import { findGradleProxy, findMavenProxy } from "../../src/sandbox/network/jvm-proxies.ts";
import { defineFuzzTests } from "./support.ts";

function assertValid(proxy) {
  if (proxy) expect(new URL(proxy.url).protocol).toBe("http:");
}

defineFuzzTests("Maven's proxy settings", (text) => findMavenProxy(text, {}), {
  samples: ["<proxies><proxy><host>a.invalid</host><port>80</port><username>a&amp;b</username></proxy></proxies>"],
  grammarTokens: ["<!--", "<proxy>", "<proxies>", "<host>"],
  assertValid,
});

defineFuzzTests("Gradle's proxy settings", findGradleProxy, {
  samples: ["systemProp.https.proxyHost=a.invalid\nsystemProp.https.proxyPort=80\nsystemProp.https.proxyUser=a\n"],
  assertValid,
});
