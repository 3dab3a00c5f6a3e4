import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { looksRight } from "../support/looks";
import { callApi, connectProvider, createKey, fill, press, signUp } from "../support/steps";
import { expect, test } from "../support/tidings";

const shop = (tidings: string, token: string) => `<!doctype html><html lang="en"><title>A shop</title>
  <meta name="viewport" content="width=device-width">
  <style>:root { color-scheme: light dark; --tidings-accent: light-dark(#00695c, #6fd8c8) } body { margin: 0; font-family: Georgia, serif }
    header { display: flex; justify-content: space-between; align-items: center; padding: 8px 24px; border-bottom: 1px solid #8884 }</style>
  <header><h1>A shop</h1><tidings-inbox token="${token}"></tidings-inbox></header>
  <script src="${tidings}/inbox.js" defer></script>`;

test("a message arrives live on another site and is read there, so its fallback email never goes", async ({ page, tidings }) => {
  test.setTimeout(240_000);
  const { live } = await signUp(page, tidings);
  await connectProvider(page, tidings, live);
  const key = await createKey(page, live, "Backend", ["recipients", "log"]);
  const get = async (path: string) => (await page.request.get(path, { headers: { authorization: `Bearer ${key}` } })).json();
  const send = async (in_app: object, wait: string) => {
    const content = { in_app, email: { subject: "You missed this", text: "Hello" } };
    const request = { to: { id: "u1", email: "u1@example.com" }, content, route: { order: ["in_app", "email"], wait, until: "read" } };
    const { id } = await (await callApi(page, key, "/v1/notifications", request)).json();
    return async () => (await get(`/v1/notifications/${id}`)).deliveries.map((it: Record<string, string>) => it.reason ?? it.status);
  };
  const ignored = await send({ title: "<img src=x onerror=alert(1)> stays text", url: "javascript:alert(1)" }, "1s");
  const { inbox_token } = await (await callApi(page, key, "/v1/recipients/u1/links", {})).json();
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(shop(tidings.url, inbox_token))).listen(0, "127.0.0.1");
  await once(site, "listening");
  const origin = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;

  await page.goto(`${live}/inbox`);
  await fill(page, "One on each line", origin);
  await press(page, "Save sites");
  await press(page, "Send a sample");
  await expect(page.locator("tidings-inbox li")).toContainText("Your export is ready");
  await looksRight(page, "inbox");

  await page.goto(origin);
  const bell = page.getByRole("button", { name: "Notifications" });
  await expect(bell).toHaveAccessibleName("Notifications, 1 unread");
  await expect.poll(ignored).toEqual(["handed_off", "handed_off"]);
  const read = await send({ title: "Order 1042 has shipped", body: "It arrives on Thursday.", url: "/orders/1042" }, "30s");
  await expect(bell).toHaveAccessibleName("Notifications, 2 unread");
  await expect(page.getByRole("status")).toHaveText("New notification: Order 1042 has shipped");

  await bell.focus();
  await page.keyboard.press("Enter");
  const rows = page.getByRole("listitem");
  await expect(rows).toContainText(["Order 1042", "<img src=x"]);
  await expect(page.getByRole("link")).toHaveAttribute("href", `${origin}/orders/1042`);
  for (let presses = 0; presses < 5; presses++) await page.keyboard.press("Tab");
  await expect(page.getByRole("button", { name: "Mark as read: Order 1042" })).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(bell).toHaveAccessibleName("Notifications, 1 unread");
  await expect.poll(read).toEqual(["handed_off", "reached_elsewhere"]);
  await looksRight(page, "widget");

  await page.getByRole("button", { name: "Archive: <img" }).click();
  await expect(rows).toHaveCount(1);
  await press(page, "Preferences");
  await page.getByLabel("Offers: Email").uncheck();
  await expect.poll(async () => (await get("/v1/recipients/u1/preferences")).categories).toEqual({ promotional: { email: false } });
  await looksRight(page, "widget-preferences");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();
  expect((await get("/v1/deliveries?channel=email&reached=handed_off")).data).toHaveLength(1);
  site.close();
});
