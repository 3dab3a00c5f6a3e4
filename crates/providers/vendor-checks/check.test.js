// As check.py, for the vendors whose libraries are on npm.

import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";

import { SMS } from "@vonage/sms";
import postmark from "postmark";
import MessageValidator from "sns-validator";

const read = (path) => JSON.parse(readFileSync(path));
const samples = read(process.env.SAMPLES);
const body = (message) => Buffer.from(message.body, "base64").toString();

test("Amazon's validator takes the SNS messages that the adapter took", async (t) => {
  const sha1 = read("../tests/specs/sns-sha1.json");
  t.mock.method(https, "get", (url, respond) => {
    const response = Object.assign(new EventEmitter(), { statusCode: 200 });
    respond(response);
    response.emit("data", Buffer.from((url === sha1.envelope.SigningCertURL ? sha1 : samples.ses).certificate));
    response.emit("end");
    return new EventEmitter();
  });
  const validator = new MessageValidator();
  const validate = promisify(validator.validate.bind(validator));
  const envelopes = [sha1.envelope, ...samples.ses.posts.map((post) => JSON.parse(body(post)))];

  assert.ok(envelopes.some(({ Type }) => Type === "SubscriptionConfirmation"));
  for (const envelope of envelopes) {
    await validate(envelope);
    await assert.rejects(validate({ ...envelope, Message: "altered" }), /signature is invalid/);
  }
});

test("Vonage's library takes the callbacks that the adapter took, by each method", () => {
  const { secret, parameters, signatures } = read("../tests/specs/vonage-signatures.json");
  const cases = Object.entries(signatures).map(([method, sig]) => [{ ...parameters, sig }, secret, method]);
  for (const post of samples.vonage.posts) {
    const fields = Object.fromEntries(new URLSearchParams(body(post)));
    cases.push([fields, samples.vonage.settings.signature_secret, "sha256"]);
  }
  for (const [fields, key, method] of cases) {
    const algorithm = method === "md5hash" ? "MD5HASH" : `${method.toUpperCase()}HMAC`;
    const verify = (given) => SMS.prototype.verifySignature(fields.sig, given, key, algorithm);
    assert.ok(verify(fields), method);
    assert.ok(!verify({ ...fields, msisdn: "1" }), method);
  }
});

test("Postmark's client makes the requests that the adapter made", async (t) => {
  const seen = [];
  const server = createServer(async (request, response) => {
    seen.push({ request, mail: request.method === "POST" && (await json(request)) });
    response.writeHead(200, { "content-type": "application/json", connection: "close" }).end("{}");
  }).listen(0, "127.0.0.1");
  t.after(() => server.close());
  await once(server, "listening");
  const requestHost = `127.0.0.1:${server.address().port}`;
  const client = new postmark.ServerClient(samples.postmark.settings.server_token, { useHttps: false, requestHost });

  const { Attachment, Header, Message, OutboundMessagesFilteringParameters } = postmark.Models;
  const ours = JSON.parse(body(samples.postmark.requests[0]));
  const message = new Message(
    ...["From", "Subject", "HtmlBody", "TextBody", "To", "Cc", "Bcc", "ReplyTo"].map((name) => ours[name]),
    ...Array(3),
    ours.Headers.map((header) => new Header(header.Name, header.Value)),
    ours.Attachments.map((file) => new Attachment(file.Name, file.Content, file.ContentType)),
    ours.Metadata,
  );
  await client.sendEmail({ ...message, MessageStream: "outbound" });
  const filter = new OutboundMessagesFilteringParameters(10, 0, ...Array(7), "outbound");
  await client.getOutboundMessages({ ...filter, metadata_tidings_delivery: ours.Metadata.tidings_delivery });

  const withoutNulls = (value) => JSON.parse(JSON.stringify(value, (_, inner) => inner ?? undefined));
  assert.deepEqual(ours, withoutNulls(seen[0].mail));
  assert.equal(samples.postmark.requests.length, seen.length);
  samples.postmark.requests.forEach((sent, index) => {
    const { request } = seen[index];
    const [url, expected] = [new URL(sent.url), new URL(request.url, sent.url)];
    assert.equal(url.pathname, expected.pathname);
    assert.deepEqual(Object.fromEntries(url.searchParams), Object.fromEntries(expected.searchParams));
    for (const name of ["accept", "x-postmark-server-token"]) {
      assert.equal(sent.headers[name], request.headers[name]);
    }
  });
});
