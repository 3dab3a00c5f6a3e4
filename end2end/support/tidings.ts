// A `tidings up` of its own for each worker, and a stand-in for SendGrid on loopback.
import { execFileSync, spawn } from "node:child_process";
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test as base, expect } from "@playwright/test";

export const BINARY = resolve("..", process.env.CARGO_TARGET_DIR ?? "target", "debug/tidings");
export const PROVIDER_KEY = "simulated-key";

const webhook = generateKeyPairSync("ec", { namedCurve: "P-256" });
export const WEBHOOK_KEY = webhook.publicKey.export({ type: "spki", format: "der" }).toString("base64");

/** A callback as SendGrid would sign it. */
export function signedEvents(events: object[]) {
  const timestamp = Math.floor(Date.now() / 1000);
  const data = JSON.stringify(events.map((event, index) => ({ timestamp, sg_event_id: `${timestamp}-${index}`, ...event })));
  const signature = sign("sha256", Buffer.from(timestamp + data), webhook.privateKey).toString("base64");
  return { data, headers: { "x-twilio-email-event-webhook-timestamp": `${timestamp}`, "x-twilio-email-event-webhook-signature": signature } };
}

export interface Tidings {
  url: string;
  /** Accepts mail unless the address starts with "refuse" or "lose". */
  providerUrl: string;
  /** The next link that the operator is given for this address. */
  linkFor(email: string): Promise<string>;
  operatorLink(): string;
}

function startProvider() {
  return createServer(async (request, response) => {
    const body = (await request.toArray()).join("");
    const refuse = (status: number, message: string) =>
      response.writeHead(status).end(JSON.stringify({ errors: [{ message }] }));
    if (request.headers.authorization !== `Bearer ${PROVIDER_KEY}`) refuse(401, "The key is not valid.");
    else if (request.method === "GET") response.end(JSON.stringify({ messages: [] }));
    else if (body.includes('"email":"lose')) request.socket.destroy();
    else if (body.includes('"email":"refuse')) refuse(400, `Refused: ${JSON.parse(body).subject}`);
    else response.writeHead(202, { "x-message-id": "simulated-message" }).end();
  }).listen(0, "127.0.0.1");
}

export const test = base.extend<object, { tidings: Tidings }>({
  tidings: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const data = mkdtempSync(join(tmpdir(), "tidings-"));
      const server = spawn(BINARY, ["up", "--data", data, "--listen", "127.0.0.1:0", "--allow-hosts", "127.0.0.1"], {
        env: { PATH: process.env.PATH, RUST_LOG: "error" },
        stdio: ["ignore", "pipe", "inherit"],
      });
      let output = "";
      server.stdout.on("data", (chunk) => (output += chunk));
      const take = async (lead: string) => {
        await expect.poll(() => output, { timeout: 60_000 }).toContain(lead);
        const value = output.split(lead)[1].split("\n")[0];
        output = output.replace(lead, "");
        return value;
      };
      const provider = startProvider();
      await use({
        url: await take("Tidings is listening on "),
        providerUrl: `http://127.0.0.1:${(provider.address() as AddressInfo).port}`,
        linkFor: (email) => take(`give this link to ${email}: `),
        operatorLink: () => execFileSync(BINARY, ["operator", "--data", data], { env: { PATH: process.env.PATH } }).toString().trim(),
      });
      server.kill();
      await once(server, "exit");
      provider.close();
      rmSync(data, { recursive: true });
    },
    { scope: "worker", timeout: 90_000 },
  ],
  baseURL: ({ tidings }, use) => use(tidings.url),
});

export { expect };
