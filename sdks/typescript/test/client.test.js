// Runs against a real server, with the package installed from its archive. See scripts/check-sdks.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { Webhook } from "standardwebhooks";
import * as sdk from "tidings";

const { TIDINGS_URL: url, TIDINGS_KEY: key, SLOW_KEY: slowKey } = process.env;
const tidings = new sdk.Tidings({ url, key });
const email = (name) => ({ to: { id: name, email: "a@example.test" }, content: { email: { subject: "Hi", text: "Hi" } } });

async function listen(context, handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  context.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A client whose first two requests reach the server, and whose replies are then lost. */
async function unlucky(context) {
  let count = 0;
  const proxy = await listen(context, async (request, response) => {
    const headers = { authorization: request.headers.authorization };
    const answer = await fetch(url + request.url, { method: request.method, headers, body: await text(request) });
    if (++count === 1) return response.destroy();
    response.writeHead(count === 2 ? 502 : answer.status, { "content-type": "application/json" }).end(await answer.text());
  });
  return new sdk.Tidings({ url: proxy, key });
}

test("a send whose replies are lost is stored once", async (context) => {
  const accepted = await (await unlucky(context)).send(email("ts-lost"));
  const [batched] = await (await unlucky(context)).sendBatch([email("ts-lost")]);

  const stored = await Array.fromAsync(tidings.list("/v1/deliveries", { query: { recipient: "ts-lost" } }));
  assert.deepEqual(stored.map((delivery) => delivery.notification), [batched.id, accepted.id]);
});

test("a POST without a key is not repeated", async (context) => {
  const creating = (await unlucky(context)).call("POST", "/v1/keys", { body: { name: "ts-once", scopes: ["log"] } });

  await assert.rejects(creating, sdk.ConnectionError);
  assert.equal((await Array.fromAsync(tidings.list("/v1/keys"))).filter(({ name }) => name === "ts-once").length, 1);
});

test("it waits as long as the rate limit asks", async () => {
  const impatient = new sdk.Tidings({ url, key: slowKey, retries: 0 });
  const flood = async () => { for (;;) await impatient.send(email("ts-slow")); };
  await assert.rejects(flood, (error) => error instanceof sdk.RateLimitError && error.retryAfter >= 1);

  // Its own back-off would come back before the limit has room.
  const accepted = await new sdk.Tidings({ url, key: slowKey, retries: 1 }).send(email("ts-slow"));

  assert.equal(accepted.duplicate, false);
});

test("a list goes through every page", async () => {
  await tidings.sendBatch(Array(7).fill(email("ts/pages?")));

  const found = await Array.fromAsync(tidings.list("/v1/deliveries", { query: { recipient: "ts/pages?", limit: 3 } }));

  assert.equal(new Set(found.map(({ id }) => id)).size, 7);
  assert.equal(await tidings.call("DELETE", "/v1/recipients/{id}", { path: { id: "ts/pages?" } }), undefined);
});

test("an error has its kind, code and field", async () => {
  const refusal = { name: "InvalidRequestError", status: 422, field: "to.email", requestId: /^req_/ };
  await assert.rejects(tidings.send({ ...email("ts"), to: { email: "none" } }), refusal);
  await tidings.send({ ...email("ts-a"), key: "ts-key" });
  await assert.rejects(tidings.send({ ...email("ts-b"), key: "ts-key" }), { name: "ConflictError", code: "key_reused" });
  await assert.rejects(new sdk.Tidings({ url, key: "wrong" }).call("GET", "/v1/settings"), sdk.AccessError);
  await assert.rejects(tidings.call("GET", "/v1/recipients/{id}/consent", { path: { id: ".." } }), TypeError);
});

test("a file is uploaded as it is", async () => {
  const started = await tidings.call("POST", "/v1/imports", { body: new Blob(["id\nts-1\nts-2\n"]) });

  assert.equal(started.rows, 2);
});

test("a webhook verifies with both secrets while they overlap, and not once it is altered", async (context) => {
  const { promise: heard, resolve: hear } = Promise.withResolvers();
  const endpoint = await listen(context, async (request, response) => {
    hear([await text(request), request.headers]);
    response.end();
  });
  const { id, secret } = await tidings.call("POST", "/v1/webhooks", { body: { url: endpoint, events: ["consent.changed"] } });
  const rolled = await tidings.call("POST", "/v1/webhooks/{id}/roll", { path: { id }, body: { overlap: "1h" } });

  await tidings.call("PATCH", "/v1/recipients/{id}/preferences", { path: { id: "ts-a" }, body: { wording: "Não ✓", channels: { sms: false } } });

  const [body, headers] = await heard;
  assert.equal(new Webhook(secret).verify(body, headers).type, "consent.changed");
  assert.equal(sdk.verifyWebhook(rolled.secret, body, headers).data.recipient, "ts-a");
  assert.throws(() => sdk.verifyWebhook(secret, body.replace("false", "true"), headers), sdk.WebhookVerificationError);
  await tidings.call("DELETE", "/v1/webhooks/{id}", { path: { id } });
});
