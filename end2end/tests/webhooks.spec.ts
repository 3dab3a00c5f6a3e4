import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { looksRight } from "../support/looks";
import { callApi, createKey, fill, press, signUp } from "../support/steps";
import { expect, test } from "../support/tidings";

test("a webhook is added, its message is read in the log, and a replay reaches it again", async ({ page, tidings }) => {
  const heard: unknown[] = [];
  const endpoint = createServer((request, response) => response.end(() => heard.push(request.headers["webhook-id"]))).listen(0, "127.0.0.1");
  await once(endpoint, "listening");
  const { live } = await signUp(page, tidings);
  const key = await createKey(page, live, "Backend", ["recipients"]);

  await page.goto(`${live}/webhooks`);
  await fill(page, "Address", `http://127.0.0.1:${(endpoint.address() as AddressInfo).port}/hooks`);
  await press(page, "Add webhook");
  await expect(page.locator(".secret")).toContainText("whsec_");
  await callApi(page, key, "/v1/suppressions", { address: "gone@example.com" });
  await expect.poll(() => heard.length).toBe(1);
  await page.getByRole("link", { name: "Open the webhook" }).click();
  await page.getByRole("button", { name: "Replay", exact: true }).click();

  await expect.poll(() => heard).toEqual([heard[0], heard[0]]);
  await page.reload();
  await page.locator("summary").click();
  await expect(page.locator("details pre")).toContainText("gone@example.com");
  await looksRight(page, "webhook");
  await page.goto(`${live}/webhooks`);
  await looksRight(page, "webhooks");
  endpoint.close().closeAllConnections();
});

test("the reference leads from a route to the fields of its request", async ({ page }) => {
  await page.goto("/reference");
  await page.locator("#send_notification").getByRole("link", { name: "SendRequest" }).click();

  await expect(page.locator("#SendRequest")).toBeInViewport();
  await expect(page.locator("#SendRequest")).toContainText("Names the business event");
  await page.setViewportSize({ width: 390, height: 800 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(390);
});
