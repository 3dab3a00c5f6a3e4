import { execSync } from "node:child_process";
import { anEmail, callApi, confirm, connectProvider, createKey, fill, follow, hydrated, press, signUp, title } from "../support/steps";
import { expect, PROVIDER_KEY, test } from "../support/tidings";
import { addTraffic } from "../support/traffic";

const paste = (command: string, key = "") =>
  JSON.parse(execSync(command, { env: { PATH: process.env.PATH, TIDINGS_KEY: key }, stdio: "pipe" }).toString());

test("from sign-up to a key, a send with it, the sandbox and the timeline", async ({ page, context, tidings }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await signUp(page, tidings);
  await expect(page.getByText("0 of 4 done")).toBeVisible();
  await follow(page, "Create an API key");
  await fill(page, "Name", "Backend");
  await press(page, "Create key");
  await hydrated(page);
  await press(page, "Copy the command");
  await expect(page.getByRole("button", { name: "Copied" })).toBeVisible();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  const key = await page.locator(".secret code").innerText();
  await follow(page, "Open the sandbox");
  await expect(page.getByText("Waiting for a message")).toBeVisible();

  expect(paste(command).status).toBe("accepted");

  await expect(page.getByRole("heading", { name: "Hello from Tidings" })).toBeVisible();
  await follow(page, "See its timeline");
  await expect(page.locator(".timeline li")).toContainText(["Accepted and stored", "Cleared to go", "the sandbox accepted it"]);
  await follow(page, "Home");
  await expect(page.getByText("2 of 4 done")).toBeVisible();
  await follow(page, "API keys");
  await expect(async () => {
    await page.reload();
    await expect(page.getByRole("row", { name: "Backend" })).not.toContainText("Never", { timeout: 100 });
  }).toPass();
  expect(await page.content()).not.toContain(key);
});

test("the send form shows the call that it makes, and keeps what was typed", async ({ page, tidings }) => {
  const { test } = await signUp(page, tidings);
  const key = await createKey(page, test, "Backend");
  await page.goto(`${test}/send?channel=sms`);
  await fill(page, "To", "+44 12");
  await fill(page, "Text", "It's </textarea> $HOME\nsecond line");
  await press(page, "Send to the sandbox");
  await expect(page.getByLabel("To", { exact: true })).toHaveAccessibleDescription(/country code/);
  await expect(page.getByLabel("Text")).toHaveValue("It's </textarea> $HOME\nsecond line");

  await hydrated(page);
  await fill(page, "To", "+447700900123");
  await expect(page.locator("pre")).toContainText("+447700900123");
  const command = await page.locator("pre").innerText();
  await press(page, "Send to the sandbox");

  await expect(page.locator(".bubble")).toHaveText("It's </textarea> $HOME\nsecond line");
  expect(paste(command, key).duplicate).toBe(true);
});

test("a provider is connected, tested, mended and used", async ({ page, tidings }) => {
  const { live } = await signUp(page, tidings);
  await follow(page, "Send a live message");
  await expect(page.getByText("Messages go to real people.")).toBeVisible();
  await fill(page, "To", "buyer@example.com");
  await fill(page, "Subject", "Hello");
  await fill(page, "Text", "Hello");
  await press(page, "Send for real");
  await expect(page.locator("#answer")).toContainText("no provider account takes it");
  const delivery = page.url();

  await connectProvider(page, tidings, live, "Mail", "wrong-key");
  await fill(page, "Your email address", "me@example.com");
  await press(page, "Send a test");
  await expect(page.getByRole("status")).toContainText("The key is not valid.");
  await fill(page, "From", "nobody");
  await press(page, "Save changes");
  await expect(page.getByLabel("From", { exact: true })).toHaveAccessibleDescription(/Use an address/);
  await fill(page, "From", "hello@example.com");
  await fill(page, "API key", PROVIDER_KEY);
  await press(page, "Save changes");
  await fill(page, "Messages a second", "100");
  await press(page, "Save changes");
  await fill(page, "Your email address", "me@example.com");
  await press(page, "Send a test");
  await expect(page.getByRole("status")).toContainText("The provider accepted it.");
  expect(await page.content()).not.toContain(PROVIDER_KEY);

  await confirm(page, "Disable");
  await expect(page.getByRole("row", { name: "Mail" })).toContainText("Disabled");
  await follow(page, "Audit log");
  await expect(page.getByRole("row").nth(1)).toContainText("Changed the provider “Mail”: disabled it");
  await page.goto(delivery);
  await expect(page.locator("#answer")).toContainText("Handed off");
  await expect(page.getByText("$0.0004 in all")).toBeVisible();
});

test("the log says why a person got nothing, and offers retry and cancel", async ({ page, tidings }) => {
  const paths = await signUp(page, tidings);
  const ids = await addTraffic(page, tidings, paths);
  await page.goto(paths.live);
  await page.getByRole("searchbox").fill("customer-115");
  await press(page, "Search");
  await follow(page, "customer-115");
  await expect(page.locator("#answer")).toContainText("Suppressed, because the recipient has no address on this channel.");

  await follow(page, "Log");
  await page.getByLabel("Status").selectOption("Failed");
  await press(page, "Search");
  await follow(page, "customer-502");
  await expect(page.locator("#answer")).toContainText("Refused: Order 1044 has shipped");
  await page.goBack();
  await expect(page.getByLabel("Status")).toHaveValue("failed");
  await follow(page, "customer-502");
  await press(page, "Retry");
  await expect(page.getByRole("row")).toHaveCount(3);

  await page.goto(`${paths.live}/deliveries/${ids.queued}`);
  await confirm(page, "Cancel sending");
  await expect(page.locator("#answer")).toContainText("Cancelled");
  await page.goto(`${paths.live}/log?category=security`);
  await follow(page, "member@example.com");
  await expect(page.getByText("Its category is sensitive")).toBeVisible();
  await page.goto(`${paths.live}/log?search=nobody`);
  await follow(page, "See why");
  await expect(page.getByRole("row").nth(1)).toContainText("No recipient has this id");

  await page.goto(`${paths.test}/send`);
  await follow(page, "Template");
  await fill(page, "To", "buyer@example.com");
  await fill(page, "order", "0077");
  await press(page, "Send to the sandbox");
  await follow(page, "buyer@example.com");
  await expect(page.getByRole("heading", { name: "Order 0077 has shipped" })).toBeVisible();
});

test("a rolled key overlaps with the old one, and a revoked one stops", async ({ page, tidings }) => {
  const { test } = await signUp(page, tidings);
  const status = async (key: string) => (await callApi(page, key, "/v1/notifications", anEmail("a@example.com"))).status();
  const old = await createKey(page, test, "Backend");
  await follow(page, "API keys");
  await confirm(page, "Roll");
  const rolled = await page.locator(".secret code").innerText();
  expect([await status(old), await status(rolled)]).toEqual([202, 202]);

  await follow(page, "API keys");
  await confirm(page.getByRole("row", { name: "Ends in 23 h" }), "Revoke");

  await expect(page.getByRole("status")).toHaveText("The key is revoked.");
  expect([await status(old), await status(rolled)]).toEqual([401, 202]);
});

test("it works without JavaScript", async ({ browser, tidings }) => {
  const page = await (await browser.newContext({ baseURL: tidings.url, javaScriptEnabled: false })).newPage();
  await signUp(page, tidings);
  await follow(page, "Send a test");
  await press(page, "Send to the sandbox");
  await expect(title(page)).toContainText("Email to owner-");
});

test("a first visit transfers under 300 KB", async ({ page }) => {
  await page.goto("/sign-in");
  await hydrated(page);
  const sizes = await page.evaluate(() => performance.getEntries().map((entry) => (entry as PerformanceResourceTiming).transferSize ?? 0));
  const kilobytes = sizes.reduce((sum, size) => sum + size) / 1000;
  console.log(`A first visit transferred ${kilobytes.toFixed(0)} KB`);
  expect(kilobytes).toBeGreaterThan(20);
  expect(kilobytes).toBeLessThan(300);
});
