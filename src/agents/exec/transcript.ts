import { type AgentOutageCause, UNKNOWN_USAGE, type Usage } from "../../model/records.ts";
import { stringifyTruncated, truncateMiddle } from "../../model/text.ts";
import type { AgentEvent } from "../events.ts";
import type { CostEstimator } from "./pricing.ts";
import type { AgentSession } from "./sessions.ts";
import { addUsage } from "./usage.ts";
import { UsageMeter } from "./usage-meter.ts";

/** Maximum lengths in characters. A `message` fits in `MAX_BYTES.resultLine` even if every character is escaped. */
const MAX_LENGTH = { message: 1 << 20, bufferedText: 1 << 14, input: 2000, output: 4000 };
const MAX_OPEN_CALLS = 1000;
const MAX_INPUT_VALUES = 500;

export type TurnOutcome = "completed" | AgentOutageCause | "poisoned" | "budget" | "no_price" | "error";

export interface TurnResult {
  outcome: TurnOutcome;
  /** Defaults to the agent's last message. */
  text?: string | null;
  retryAt?: Date | null;
  /** True if the agent reported a context overflow in a structured field. */
  isContextOverflow?: boolean;
}

/** The statuses of a temporary server failure. 520 to 524 come from a CDN that cannot reach the provider. */
const UNAVAILABLE_STATUSES = new Set<unknown>([500, 502, 503, 504, 520, 521, 522, 523, 524]);
const CONTEXT_OVERFLOW_PATTERN =
  /prompt is too long|context.length.exceeded|maximum context length|exceeds? (the )?context (window|limit)|out of room in the model's context|input token count.{0,40}exceeds/i;

/** Whether `result` is a failure because the session does not fit in the model's context window. */
export const isContextOverflow = (result: TurnResult | null): boolean =>
  result?.outcome === "error" && (result.isContextOverflow || CONTEXT_OVERFLOW_PATTERN.test(result.text ?? ""));

/** Classifies a failed model request by its HTTP `httpStatus` and the provider's error `message`. */
export function classifyHttpStatus(httpStatus: number | null | undefined, message = ""): TurnOutcome {
  if (httpStatus === 429 || httpStatus === 529) return "rate_limited";
  if (UNAVAILABLE_STATUSES.has(httpStatus)) return CONTEXT_OVERFLOW_PATTERN.test(message) ? "error" : "unavailable";
  // Status 400 is also used by Anthropic for a spend limit or an empty balance, and by Google for an invalid API key.
  if (httpStatus === 400 && /API usage limits/.test(message)) return "rate_limited";
  if (httpStatus === 400 && /credit balance is too low|API key (not valid|expired)/.test(message))
    return "unauthorized";
  return httpStatus === 401 || httpStatus === 402 || httpStatus === 403 ? "unauthorized" : "error";
}

/** Classifies a failed model request by `message` alone. Must not be called with model output or tool output. */
export function classifyErrorMessage(message: string): TurnOutcome {
  if (/\b429\b|rate.?limit|usage limit|too many requests/i.test(message)) return "rate_limited";
  if (
    /\b(status|error|code)\W{1,3}50[0234]\b|service unavailable|bad gateway|internal server error|overloaded|server_error/i.test(
      message,
    )
  )
    return classifyHttpStatus(503, message);
  return /\b401\b|unauthorized|invalid (x-)?api.key/i.test(message) ? "unauthorized" : classifyHttpStatus(400, message);
}

/**
 * Returns the turn result for a failed request that has no error message. `httpStatus` is its HTTP status, if known.
 */
export const createFailedRequestResult = (httpStatus: number | undefined): TurnResult & { text: string } => ({
  outcome: classifyHttpStatus(httpStatus),
  text: `a request to the model failed${httpStatus ? ` with status ${httpStatus}` : ""}`,
});

/** Emits the agent's output during one turn as events, and retains the state that the Result line needs. */
export class Transcript {
  session: AgentSession | null = null;
  readonly meter: UsageMeter;
  /** The usage of this turn. */
  usage: Usage = UNKNOWN_USAGE;
  /** The text of the agent's latest message. */
  lastMessage = "";
  /** True after the first response from the model. */
  hasModelResponded = false;
  /** The result that the agent reported, or `null` while the turn is in progress. */
  turnResult: TurnResult | null = null;
  /** The rate limit or authentication error that the agent is currently retrying. */
  retryableError: TurnResult | null = null;
  onToolOutput?: (output: string) => void;
  /** Called after the usage changes, and after a call is opened. */
  onSpend?: () => void;

  private readonly openCallIds = new Set<string>();
  private isLastOutputToolCall = false;
  private bufferedText = "";
  private isStreamingMessage = false;
  private hasUnreportedActivity = false;
  private lastNotice = "";

  constructor(
    private readonly priorSession: AgentSession | null,
    private readonly writeEvent: (event: AgentEvent) => void,
    private readonly saveSession: (session: AgentSession) => void,
    estimateCost: CostEstimator,
  ) {
    this.meter = new UsageMeter(estimateCost, () => this.updateUsage());
  }

  /** True if the turn needs at least one more model request. */
  get isContinuing(): boolean {
    return this.turnResult === null && (this.hasOpenCalls || this.isLastOutputToolCall);
  }

  get hasOpenCalls(): boolean {
    return this.openCallIds.size > 0;
  }

  startSession(id: string): void {
    if (this.session) return;
    const resumedSession = this.priorSession?.id === id ? this.priorSession : null;
    this.meter.priorUsage = resumedSession?.total ?? UNKNOWN_USAGE;
    this.session = { id, total: this.meter.priorUsage };
    this.saveSession(this.session);
    this.emitEvent({ type: "Session", id, resumed: resumedSession !== null });
  }

  /** Records that the model is responding, and clears `turnResult` and `retryableError`. Emits no event. */
  recordActivity(): void {
    this.hasUnreportedActivity = true;
    this.hasModelResponded = true;
    this.turnResult = null;
    this.retryableError = null;
  }

  /** Emits `text` as one complete message. Ignores blank text. */
  recordMessage(text: string): void {
    if (!text.trim()) return;
    this.isStreamingMessage = false;
    this.flush();
    this.appendMessageChunk(text);
    this.flush();
  }

  /** Appends `text` to the current streamed message. A tool call ends the message. */
  appendMessageChunk(text: string): void {
    this.recordActivity();
    this.lastMessage = this.isStreamingMessage ? this.lastMessage + text : text;
    if (this.lastMessage.length > 2 * MAX_LENGTH.message)
      this.lastMessage = this.lastMessage.slice(-MAX_LENGTH.message);
    this.isStreamingMessage = true;
    this.isLastOutputToolCall = false;
    this.bufferedText += text;
    if (this.bufferedText.length > MAX_LENGTH.bufferedText) this.flush();
  }

  /** Emits a `ToolCall` event, unless the call `id` is already open. */
  recordToolCall(id: string, name: string, input: unknown): void {
    if (this.openCallIds.has(id)) return;
    this.openCall(id);
    this.isStreamingMessage = false;
    this.emitEvent({ type: "ToolCall", id, name, input: truncateMiddle(formatToolInput(input), MAX_LENGTH.input) });
    this.isLastOutputToolCall = true;
  }

  recordToolResult(id: string, output: string, hasFailed: boolean): void {
    this.closeCall(id);
    const truncatedOutput = truncateMiddle(output, MAX_LENGTH.output);
    this.onToolOutput?.(truncatedOutput);
    this.emitEvent({ type: "ToolResult", id, output: truncatedOutput, failed: hasFailed });
  }

  /**
   * Marks the call `id` as in progress. Progress events are emitted until `closeCall`, so it is not reported as a
   * stall.
   */
  openCall(id: string): void {
    this.recordActivity();
    if (this.openCallIds.size < MAX_OPEN_CALLS) this.openCallIds.add(id);
    this.onSpend?.();
  }

  closeCall(id: string): void {
    this.openCallIds.delete(id);
  }

  closeAllCalls(): void {
    this.openCallIds.clear();
  }

  /**
   * Emits a `Notice` event unless `text` repeats the previous one, so that endless retries trigger the stall timeout.
   */
  emitNotice(text: string): void {
    if (text !== this.lastNotice) this.emitEvent({ type: "Notice", text: truncateMiddle(text, MAX_LENGTH.output) });
    this.lastNotice = text;
  }

  /** Records that the agent is retrying a request that failed with `failure`. */
  recordRetry(failure: TurnResult & { text: string }): void {
    this.emitNotice(failure.text);
    this.retryableError = failure.outcome === "error" ? null : failure;
  }

  /** Emits the buffered text, or else a `Progress` event if the agent is active. Call it periodically. */
  emitProgress(): void {
    if (this.bufferedText) this.flush();
    else if (this.hasUnreportedActivity || this.hasOpenCalls) this.emitEvent({ type: "Progress" });
  }

  /** Returns `turnResult.text` or the last message. Truncation keeps the end, which contains a reviewer's verdict. */
  getFinalText(turnResult: TurnResult): string {
    return (turnResult.text || this.lastMessage).slice(-MAX_LENGTH.message);
  }

  flush(): void {
    const text = this.bufferedText;
    this.bufferedText = "";
    if (text) this.emitEvent({ type: "Text", text: truncateMiddle(text, MAX_LENGTH.message) });
  }

  /** The saved total includes estimates, because the next cumulative total of a resumed session includes this turn. */
  private updateUsage(): void {
    this.usage = this.meter.usage;
    const { micros, tokens, estimated } = this.usage;
    if (micros !== null || tokens) {
      if (this.session) this.saveSession({ id: this.session.id, total: addUsage(this.meter.priorUsage, this.usage) });
      const cost = micros === null ? undefined : { micros, estimated };
      this.emitEvent({ type: "Usage", cost, tokens: tokens ?? undefined });
    }
    this.onSpend?.();
  }

  private emitEvent(event: AgentEvent): void {
    this.flush();
    this.hasUnreportedActivity = false;
    this.writeEvent(event);
  }
}

/** Returns the command or file path in a tool's `input`, or else `input` as truncated JSON. */
function formatToolInput(input: unknown): string {
  if (typeof input === "string") return input;
  const { command, file_path, filePath } = (input ?? {}) as Record<string, unknown>;
  return (
    [command, file_path, filePath].find((value) => typeof value === "string") ??
    stringifyTruncated(input, MAX_INPUT_VALUES)
  );
}
