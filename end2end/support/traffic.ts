// Fills an organisation with a little of everything, through the dashboard and the API.
import type { Page } from "@playwright/test";
import { anEmail, callApi, connectProvider, createKey, fill, invite, newAddress, press, upload } from "./steps";
import { expect, signedEvents, type Tidings } from "./tidings";

/** `mark` is added to every name and text. Returns the ids of some deliveries. */
export async function addTraffic(page: Page, tidings: Tidings, paths: { test: string; live: string }, mark = "") {
  await connectProvider(page, tidings, paths.live, `SendGrid${mark}`);
  const provider = new URL(page.url()).pathname;
  await invite(page, paths.live, newAddress("developer"), "Developer");
  const scopes = ["log", "recipients", "templates"];
  const live = await createKey(page, paths.live, `Checkout service${mark}`, scopes);
  const test = await createKey(page, paths.test, `Staging${mark}`, scopes);

  const email = {
    subject: "Order {{ order }} has shipped",
    html: `<div style="font-family: sans-serif; padding: 16px"><h2>On its way</h2><p>Order {{ order }} left our warehouse today.</p>${mark}</div>`,
  };
  const template = { name: `Order shipped${mark}`, category: "transactional", content: { email }, publish: true };
  const shipped = (order: number, to: object) => ({ key: `order-${order}${mark}`, to, template: "order-shipped", data: { order: order + mark } });
  const send = async (key: string, request: object, status: string) => {
    const { id } = await (await callApi(page, key, "/v1/notifications", request)).json();
    const read = async () => (await (await page.request.get(`/v1/notifications/${id}`, { headers: { authorization: `Bearer ${key}` } })).json()).deliveries[0];
    await expect.poll(async () => (await read()).status, { intervals: [50] }).toBe(status);
    return (await read()).id as string;
  };
  for (const key of [live, test]) await callApi(page, key, "/v1/templates/order-shipped/versions", template);

  const customer = (number: number, email?: string) => ({ id: `customer-${number}${mark}`, email });
  const tomorrow = new Date(Date.now() + 86_400_000).toISOString();
  const offer = { ...anEmail("subscriber@example.com", `Spring sale${mark}`), category: "promotional", send_at: tomorrow };
  const ids = {
    provider,
    handedOff: await send(live, shipped(1041, customer(208, "buyer@example.com")), "handed_off"),
    unknown: await send(live, shipped(1042, customer(731, "lose@example.com")), "unknown"),
    queued: await send(live, offer, "queued"),
    suppressed: await send(live, shipped(1043, customer(115)), "suppressed"),
    failed: await send(live, shipped(1044, customer(502, "refuse@example.com")), "failed"),
    sms: await send(test, { to: { phone: "+447700900123" }, content: { sms: { text: `Your code is 482 913.${mark}` } } }, "handed_off"),
    push: "",
    email: "",
  };
  await send(live, { ...anEmail("member@example.com"), category: "security" }, "handed_off");
  for (const order of [1045, 1046]) await send(live, shipped(order, customer(order - 700, "buyer@example.com")), "handed_off");
  const callback = `/callbacks/${provider.split("/").pop()}`;
  const events = [{ event: "delivered", response: `250 OK${mark}` }, { event: "open" }].map((event) => ({ ...event, tidings_delivery: ids.handedOff }));
  await page.request.post(callback, signedEvents(events));
  await page.request.post(callback, { ...signedEvents(events), data: "[]" });
  await callApi(page, live, "/v1/notifications", shipped(1041, customer(208, "buyer@example.com")));
  await callApi(page, live, "/v1/notifications", { ...shipped(1047, customer(0)), key: `welcome${mark}`, to: `nobody${mark}` });

  await send(test, { to: customer(208), content: { in_app: { title: `Invoice ready${mark}` } } }, "handed_off");
  await callApi(page, test, `/v1/recipients/${encodeURIComponent(customer(208).id)}/devices`, { platform: "fcm", token: "device-1" });
  ids.push = await send(test, { to: customer(208), content: { push: { title: `Out for delivery${mark}`, body: `Your parcel arrives today.${mark}` } } }, "handed_off");
  ids.email = await send(test, shipped(1041, customer(208, "buyer@example.com")), "handed_off");
  return ids;
}

/** A brand, a category, and people with preferences. Returns the pages that show them. */
export async function addPeople(page: Page, paths: { test: string; live: string }, mark = "") {
  const key = await createKey(page, paths.test, "People", ["log", "recipients"]);
  await page.goto(`${paths.live}/settings`);
  await fill(page, "Colour", "#0b7a6b");
  await press(page, "Save settings");
  const logo = await page.locator(".mark").first().screenshot();
  await page.getByLabel("PNG, JPEG or GIF").setInputFiles({ name: "logo.png", mimeType: "image/png", buffer: logo });
  await press(page, "Upload logo");
  await page.goto(`${paths.live}/new-category`);
  await fill(page, "Name", `Newsletter${mark}`);
  await fill(page, "Key", "newsletter");
  await page.getByRole("checkbox", { name: "Opt-in" }).check();
  await press(page, "Add category");

  const quoted = mark.replaceAll('"', '""');
  const file = `id,name,email,phone,plan,opt_out,consent_at,consent_source
member-1,"First member${quoted}",member@example.com,+447700900123,"pro${quoted}",promotional.sms,2024-03-14,Checkout
member-2,Second member,second@example.com,,free,,,
member-3,"Third member${quoted}",example.com,,free,,,`;
  await page.goto(`${paths.test}/imports`);
  await upload(page, "members.csv", file);
  await press(page, "Start import");
  await expect(page.getByText("3 of 3 rows read.")).toBeVisible();
  const imported = page.url();
  await page.goto(`${paths.test}/imports`);
  await upload(page, "more.csv", file);
  const preview = page.url();

  const headers = { authorization: `Bearer ${key}` };
  const data = { quiet_hours: { sms: { from: "22:00", to: "07:00" } }, wording: `No texts at night${mark}` };
  await page.request.patch("/v1/recipients/member-1/preferences", { headers, data });
  await callApi(page, key, "/v1/suppressions", { address: "gone@example.com", reason: "bounce", detail: `550 No such user${mark}` });
  await callApi(page, key, "/v1/suppressions", { address: "+447700900123", reason: "stop" });
  await callApi(page, key, "/v1/notifications", { ...anEmail(""), to: "member-1", category: "promotional" });
  const link = async () => (await (await page.request.get("/v1/sandbox/messages?recipient=member-1", { headers })).json()).data[0]?.unsubscribe_url;
  await expect.poll(link).toBeTruthy();
  const unsubscribe: string = await link();
  return {
    dashboard: {
      "recipients-full": `${paths.test}/recipients`,
      person: `${paths.test}/recipients/member-1`,
      "suppressions-full": `${paths.test}/suppressions`,
      "import-preview": preview,
      "import-done": imported,
      categories: `${paths.test}/categories`,
    },
    center: { unsubscribe, center: unsubscribe.replace("/unsubscribe", ""), "center-de": unsubscribe.replace("/unsubscribe", "?lang=de") },
  };
}
