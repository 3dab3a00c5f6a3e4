import { Webhook } from "standardwebhooks";

import { ApiError, ConnectionError, errorFor } from "./errors.js";
import type { Arguments, Input, Item, ListPath, Method, Output, Path, Schemas } from "./routes.js";

export { WebhookVerificationError } from "standardwebhooks";
export * from "./errors.js";
export type { Schemas };

export interface Options {
  url: string;
  key: string;
  /** After the first try. The default is 4. */
  retries?: number;
  /** Of each try, in seconds. The default is 30. */
  timeout?: number;
}

type Send = Omit<Schemas["SendRequest"], "dry_run">;
type AnyInput = { path?: Record<string, unknown>; query?: Record<string, unknown>; body?: unknown };

/** Seconds. Asked to wait longer, the client leaves the choice to its caller. */
const LONGEST_WAIT = 60;
const withKey = (request: Send) => ({ ...request, key: request.key ?? crypto.randomUUID() });

export class Tidings {
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = options;
  }

  /** Every try has the same key, so it is sent once. */
  async send(request: Send): Promise<Schemas["Accepted"]> {
    const body = withKey(request);
    return (await this.#request("POST", "/v1/notifications", { body }, true, body.key)) as Schemas["Accepted"];
  }

  /** A result or a problem for each, in order. */
  async sendBatch(requests: Send[]): Promise<Schemas["BatchResult"][]> {
    const body = { notifications: requests.map(withKey) };
    return ((await this.#request("POST", "/v1/notifications/batch", { body }, true)) as Schemas["BatchReply"]).data;
  }

  /** Any route of the API. A POST is repeated only after a 429, which stores nothing. */
  async call<M extends Method, P extends Path<M>>(method: M, path: P, ...[input]: Arguments<Input<M, P>>): Promise<Output<M, P>> {
    return (await this.#request(method, path, (input ?? {}) as AnyInput, method !== "POST")) as Output<M, P>;
  }

  /** Every item of a list, a page at a time. */
  async *list<P extends ListPath>(path: P, ...[input]: Arguments<Input<"GET", P>>): AsyncGenerator<Item<P>> {
    const given = (input ?? {}) as AnyInput;
    let after = given.query?.after;
    do {
      const page = await this.#request("GET", path, { ...given, query: { ...given.query, after } }, true);
      const { data, next } = page as { data: Item<P>[]; next: string | null };
      yield* data;
      after = next;
    } while (after);
  }

  async #request(method: Method, pattern: string, input: AnyInput, isSafe: boolean, key?: string): Promise<unknown> {
    const { url, retries = 4, timeout = 30 } = this.#options;
    const address = new URL(url.replace(/\/+$/, "") + pattern.replace(/\{(\w+)\}/g, (_, name) => segment(input.path?.[name])));
    for (const [name, value] of Object.entries(input.query ?? {})) {
      if (value != null) address.searchParams.set(name, String(value));
    }
    const isFile = input.body instanceof Blob;
    const headers = { authorization: `Bearer ${this.#options.key}`, ...(isFile ? {} : { "content-type": "application/json" }) };
    const body = isFile ? (input.body as Blob) : JSON.stringify(input.body);
    for (let tries = 0; ; tries++) {
      const signal = AbortSignal.timeout(timeout * 1000);
      const answer = await fetch(address, { method, headers, body, signal })
        .then(async (response) => ({ response, text: await response.text() }))
        .catch((cause) => new ConnectionError(cause, key));
      if ("response" in answer && answer.response.ok) {
        const isJson = answer.response.headers.get("content-type") === "application/json";
        return isJson ? JSON.parse(answer.text) : answer.text || undefined;
      }
      const error = "response" in answer ? errorFor(answer.response, answer.text, key) : answer;
      const { status = 503, retryAfter = 0 } = error instanceof ApiError ? error : {};
      const mayRepeat = status === 429 || (isSafe && status >= 502 && status <= 504);
      if (!mayRepeat || tries >= retries || retryAfter > LONGEST_WAIT) throw error;
      const seconds = retryAfter + Math.min(0.25 * 2 ** tries, 8) * (0.5 + Math.random() / 2);
      await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    }
  }
}

function segment(value: unknown): string {
  // A URL would resolve the dots, and so call another route.
  if (value == null || /^\.{0,2}$/.test(String(value))) throw new TypeError(`"${value}" cannot be part of a path.`);
  return encodeURIComponent(String(value));
}

/** `body` is the request's text as it came. Throws unless it is signed with `secret`, and recent. */
export function verifyWebhook(
  secret: string,
  body: string,
  headers: Headers | Record<string, string | string[] | undefined>,
): Schemas["WebhookEvent"] {
  const plain = headers instanceof Headers ? Object.fromEntries(headers) : headers;
  return new Webhook(secret).verify(body, plain as Record<string, string>) as Schemas["WebhookEvent"];
}
