import type { Schemas } from "./routes.js";

export class TidingsError extends Error {
  override name = this.constructor.name;
}

/** No answer came. A send may have been stored: repeat it with `key`. */
export class ConnectionError extends TidingsError {
  constructor(cause: unknown, readonly key?: string) {
    super("Tidings did not answer.", { cause });
  }
}

/** A refusal or a failure. */
export class ApiError extends TidingsError {
  readonly status: number;
  /** Stable, for programs to branch on. */
  readonly code: string;
  readonly field?: string;
  readonly requestId?: string;

  constructor(problem: Schemas["Problem"], readonly retryAfter?: number, readonly key?: string) {
    super(problem.field ? `${problem.field}: ${problem.detail}` : problem.detail);
    this.status = problem.status;
    this.code = problem.code;
    this.field = problem.field ?? undefined;
    this.requestId = problem.request_id ?? undefined;
  }
}

export class InvalidRequestError extends ApiError {}
export class AccessError extends ApiError {}
export class NotFoundError extends ApiError {}
export class ConflictError extends ApiError {}
export class RateLimitError extends ApiError {}
export class ServerError extends ApiError {}

const KINDS: Record<number, typeof ApiError> = {
  401: AccessError,
  403: AccessError,
  404: NotFoundError,
  409: ConflictError,
  429: RateLimitError,
};

export function errorFor({ status, statusText, headers }: Response, text: string, key?: string): ApiError {
  // A proxy in between answers in its own words.
  const isOurs = headers.get("content-type") === "application/problem+json";
  const problem = isOurs ? JSON.parse(text) : { status, title: statusText, code: "http_error", detail: `HTTP ${status}` };
  const Kind = KINDS[status] ?? (status >= 500 ? ServerError : InvalidRequestError);
  return new Kind(problem, Number(headers.get("retry-after")) || undefined, key);
}
