// Sends REST requests through Octokit, with timeouts, conditional requests, paging and error classification.
import { Octokit } from "@octokit/core";
import * as z from "zod/mini";
import { ArcError, getErrorMessage } from "../model/errors.ts";
import { toSingleLine } from "../model/text.ts";
import { ForgeTokenError } from "./interface.ts";
import type { RepositoryLocation } from "./location.ts";
import type { ForgeToken } from "./token.ts";

interface ApiClientOptions {
  location: RepositoryLocation;
  /** Called before the first request, and again after the forge has rejected the token. */
  readToken: () => Promise<ForgeToken>;
  timeoutMs: number;
  signal?: AbortSignal;
}

type Query = Record<string, string | number>;
type ResponseHeaders = Record<string, string | number | undefined>;

interface ApiResponse<Data> {
  status: number;
  headers: ResponseHeaders;
  data: Data;
}

/** Later versions omit the `merge_commit_sha` of a pull request. */
const GITHUB_API_VERSION = "2022-11-28";
/** The name of the page size parameter, and its maximum value. */
const PAGE_SIZES = { github: ["per_page", 100], gitea: ["limit", 50] } as const;
const MAX_CACHED_RESPONSES = 5000;
const DEFAULT_RATE_LIMIT_DELAY_MS = 60_000;
const MAX_RATE_LIMIT_DELAY_MS = 3_600_000;

const errorBodySchema = z.object({
  message: z.string(),
  errors: z.catch(z.array(z.union([z.string(), z.object({ message: z.optional(z.string()) })])), []),
});

/** The forge answered with a 4xx `status` that is neither a rate limit nor a rejected token. */
class ForgeRefusalError extends ArcError {
  constructor(
    readonly status: number,
    readonly reason: string,
    request: string,
  ) {
    super("refused", `${request} failed with HTTP ${status}: ${reason}`, "radian arc doctor");
  }
}

class ForgePermissionError extends ForgeTokenError {
  readonly status = 403;

  constructor(
    readonly reason: string,
    request: string,
    tokenSource: string,
  ) {
    super(
      `${request} is forbidden: ${reason}`,
      `give the token from ${tokenSource} write access to the repository, its issues and its pull requests`,
    );
  }
}

/** Returns the result of `request`, or that of `fallback` if the forge refuses it with one of `statuses`. */
export async function catchRefusal<Result, Fallback>(
  request: Promise<Result>,
  statuses: number[],
  fallback: (reason: string) => Fallback | Promise<Fallback>,
): Promise<Result | Fallback> {
  try {
    return await request;
  } catch (error) {
    const isRefusal = error instanceof ForgeRefusalError || error instanceof ForgePermissionError;
    if (isRefusal && statuses.includes(error.status)) return fallback(error.reason);
    throw error;
  }
}

export class ApiClient {
  readonly location: RepositoryLocation;
  private readonly octokit: Octokit;
  /** Validated responses by URL, least recently used first. GitHub does not count a 304 against the rate limit. */
  private readonly cachedResponses = new Map<string, ApiResponse<unknown>>();
  private token: ForgeToken | null = null;
  private rateLimitEndTime = 0;

  constructor(private readonly options: ApiClientOptions) {
    this.location = options.location;
    const ignore = (): void => undefined;
    const log = { debug: ignore, info: ignore, warn: ignore, error: ignore };
    this.octokit = new Octokit({ baseUrl: options.location.apiUrl, userAgent: "radian-arc", log, request: { log } });
  }

  async get<Data>(path: string, schema: z.ZodMiniType<Data>, query: Query = {}): Promise<Data> {
    return (await this.getResponse(path, schema, query)).data;
  }

  /** Returns the items of all pages. `schema` converts a page to its items. Stops after a page with a `isLastItem`. */
  async list<Item>(
    path: string,
    schema: z.ZodMiniType<Item[]>,
    query: Query = {},
    isLastItem: (item: Item) => boolean = () => false,
  ): Promise<Item[]> {
    const [sizeParameter, pageSize] = PAGE_SIZES[this.location.kind];
    const items: Item[] = [];
    for (let page = 1; ; page++) {
      const { data, headers } = await this.getResponse(path, schema, { ...query, [sizeParameter]: pageSize, page });
      items.push(...data);
      // A cached full page has an outdated `link` header, and some lists of Gitea have neither header.
      const hasNextPage =
        data.length === pageSize ||
        String(headers.link).includes('rel="next"') ||
        items.length < Number(headers["x-total-count"]);
      if (!hasNextPage || data.length === 0 || data.some(isLastItem)) return items;
    }
  }

  async send<Data>(
    method: "POST" | "PATCH" | "PUT",
    path: string,
    body: object,
    schema: z.ZodMiniType<Data>,
  ): Promise<Data> {
    return this.validate(`${method} ${path}`, schema, (await this.request(method, path, { body })).data);
  }

  /** Returns the last `maxLength` characters of a text resource, which may be too large to keep in memory. */
  async readTail(path: string, maxLength: number): Promise<string> {
    const { data } = await this.request("GET", path, { isStream: true });
    let tail = "";
    try {
      for await (const chunk of (data as Response["body"])?.pipeThrough(new TextDecoderStream()) ?? [])
        tail = (tail + chunk).slice(-maxLength);
    } catch (error) {
      throw this.createOutageError(getErrorMessage(error));
    }
    return tail.toWellFormed();
  }

  private async getResponse<Data>(path: string, schema: z.ZodMiniType<Data>, query: Query): Promise<ApiResponse<Data>> {
    const search = new URLSearchParams(
      Object.entries(query).map(([name, value]): [string, string] => [name, String(value)]),
    );
    const url = search.size > 0 ? `${path}?${search}` : path;
    const cachedResponse = this.cachedResponses.get(url) as ApiResponse<Data> | undefined;
    const response = await this.request("GET", url, { etag: cachedResponse?.headers.etag });
    const result =
      response.status === 304 && cachedResponse
        ? cachedResponse
        : { ...response, data: this.validate(`GET ${path}`, schema, response.data) };
    this.cachedResponses.delete(url);
    if (result.headers.etag) this.cachedResponses.set(url, result);
    if (this.cachedResponses.size > MAX_CACHED_RESPONSES)
      this.cachedResponses.delete(this.cachedResponses.keys().next().value ?? "");
    return result;
  }

  private async request(
    method: string,
    url: string,
    { body, etag, isStream }: { body?: object; etag?: string | number; isStream?: boolean },
  ): Promise<ApiResponse<unknown>> {
    if (Date.now() < this.rateLimitEndTime) throw this.createRateLimitError();
    const { timeoutMs, signal, readToken } = this.options;
    const token = this.token ?? (await readToken());
    this.token = token;
    const headers = {
      authorization: `token ${token.value}`,
      ...(this.location.kind === "github" && { "x-github-api-version": GITHUB_API_VERSION }),
      ...(etag && { "if-none-match": etag }),
    };
    const timeoutSignal = AbortSignal.timeout(timeoutMs);
    const request = {
      signal: AbortSignal.any([timeoutSignal, ...(signal ? [signal] : [])]),
      parseSuccessResponseBody: !isStream,
    };
    try {
      return await this.octokit.request({ method, url, headers, request, ...(body && { data: body }) });
    } catch (error) {
      const { response } = error as { response?: ApiResponse<unknown> };
      if (response?.status === 304) return response;
      if (response)
        throw this.classifyFailure(`${method} ${this.location.apiUrl}${url.split("?")[0]}`, response, token);
      throw this.createOutageError(
        timeoutSignal.aborted ? `no response within ${timeoutMs / 1000} s` : getErrorMessage(error),
      );
    }
  }

  private classifyFailure(
    request: string,
    { status, headers, data }: ApiResponse<unknown>,
    token: ForgeToken,
  ): ArcError {
    const body = errorBodySchema.safeParse(data).data;
    const details = body?.errors.map((detail) => (typeof detail === "string" ? detail : detail.message)) ?? [];
    const text = [body?.message, ...details].filter(Boolean).join(": ") || "no reason was given";
    const reason = toSingleLine(text.replaceAll(token.value, "[token]"), 500);
    const isExhausted = headers["x-ratelimit-remaining"] === "0";
    if (status === 429 || (status === 403 && (isExhausted || headers["retry-after"] || /rate limit/i.test(reason)))) {
      const resetDelayMs = isExhausted ? Number(headers["x-ratelimit-reset"]) * 1000 - Date.now() : 0;
      const delayMs = Number(headers["retry-after"]) * 1000 || resetDelayMs || DEFAULT_RATE_LIMIT_DELAY_MS;
      this.rateLimitEndTime = Date.now() + Math.min(Math.max(delayMs, 1000), MAX_RATE_LIMIT_DELAY_MS);
      return this.createRateLimitError();
    }
    if (status >= 500 || status === 408) return this.createOutageError(`HTTP ${status}: ${reason}`);
    if (status === 403) return new ForgePermissionError(reason, request, token.source);
    if (status !== 401) return new ForgeRefusalError(status, reason, request);
    this.token = null;
    return new ForgeTokenError(
      `${this.location.webUrl} rejects the token from ${token.source}: ${reason}`,
      token.source.startsWith("gh ")
        ? "gh auth login"
        : `export a valid ${token.source}, and restart the loop if it runs`,
    );
  }

  /** A truncated response and a proxy's error page are both invalid, so the error is an outage. */
  private validate<Data>(request: string, schema: z.ZodMiniType<Data>, data: unknown): Data {
    const result = schema.safeParse(data);
    if (result.success) return result.data;
    const field = result.error.issues[0]?.path.join(".") || "the body";
    throw this.createOutageError(`the response to ${request} is invalid at ${field}`);
  }

  private createRateLimitError(): ArcError {
    const message = `${this.location.webUrl} is rate limited until ${new Date(this.rateLimitEndTime).toISOString()}`;
    return new ArcError("unreachable", message, "try again then");
  }

  private createOutageError(cause: string): ArcError {
    return new ArcError(
      "unreachable",
      `cannot reach ${this.location.webUrl}: ${cause}`,
      "check the network and forge.url",
    );
  }
}
