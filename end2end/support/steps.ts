// What people do in the dashboard, step by step.
import { randomUUID } from "node:crypto";
import type { Browser, Page } from "@playwright/test";
import { expect, PROVIDER_KEY, type Tidings, WEBHOOK_KEY } from "./tidings";

export const PASSWORD = "correct horse battery";

export const newAddress = (role: string) => `${role}-${randomUUID().slice(0, 6)}@example.com`;
export const press = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).click();
export const follow = (page: Page, name: string) => page.getByRole("link", { name, exact: true }).click();
export const fill = (page: Page, label: string, text: string) => page.getByLabel(label, { exact: true }).fill(text);
export const title = (page: Page) => page.getByRole("heading", { level: 1 });
export const hydrated = (page: Page) => page.locator("html[data-hydrated]").waitFor();

/** Presses a button, and then the same one in the dialog that it opens. */
export async function confirm(within: Pick<Page, "getByRole">, name: string) {
  await within.getByRole("button", { name, exact: true }).click();
  await within.getByRole("dialog").getByRole("button", { name, exact: true }).click();
}

export async function anotherBrowser(browser: Browser, tidings: Tidings) {
  return (await browser.newContext({ baseURL: tidings.url })).newPage();
}

/** Returns the owner's address and the paths of the two environments. */
export async function signUp(page: Page, tidings: Tidings, organisation = "Shop", email = newAddress("owner")) {
  await page.goto("/sign-up");
  await fill(page, "Email", email);
  await fill(page, "Organisation", organisation);
  await press(page, "Sign up");
  await page.goto(await tidings.linkFor(email));
  await fill(page, "New password", PASSWORD);
  await press(page, "Create account");
  await expect(title(page)).toHaveText("Home");
  const test = new URL(page.url()).pathname;
  return { email, test, live: test.replace(/test$/, "live") };
}

export async function signIn(page: Page, email: string, password = PASSWORD) {
  if (!page.url().includes("/sign-in?")) await page.goto("/sign-in");
  await fill(page, "Email", email);
  await fill(page, "Password", password);
  await press(page, "Sign in");
}

export async function createKey(page: Page, base: string, name: string, scopes: string[] = []) {
  await page.goto(`${base}/keys/new`);
  await fill(page, "Name", name);
  for (const scope of scopes) await page.locator(`[name=scopes][value=${scope}]`).check();
  await press(page, "Create key");
  return page.locator(".secret code").innerText();
}

export async function connectProvider(page: Page, tidings: Tidings, live: string, name = "SendGrid", key = PROVIDER_KEY) {
  await page.goto(`${live}/providers/new/sendgrid`);
  await fill(page, "Name", name);
  await fill(page, "API key", key);
  await fill(page, "From", "Shop <hello@example.com>");
  await fill(page, "API address (optional)", tidings.providerUrl);
  await page.locator("[name='settings.webhook_public_key']").fill(WEBHOOK_KEY);
  await fill(page, "Messages a day", "50000");
  await fill(page, "Price of a message, in dollars", "0.0004");
  await press(page, "Connect");
  await expect(title(page)).toHaveText(name);
}

export async function invite(page: Page, base: string, email: string, role: string) {
  await page.goto(`${base}/team`);
  await fill(page, "Email", email);
  await page.getByRole("radio", { name: role }).check();
  await press(page, "Send invitation");
}

export function callApi(page: Page, key: string, path: string, data: object) {
  return page.request.post(path, { data, headers: { authorization: `Bearer ${key}` } });
}

export const anEmail = (to: string, subject = "Hello") => ({ to: { email: to }, content: { email: { subject, text: "Hello" } } });

export async function upload(page: Page, name: string, text: string) {
  await page.getByLabel("CSV or xlsx file").setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(text) });
  await press(page, "Upload and preview");
}
