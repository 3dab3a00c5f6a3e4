import type { Page } from "@playwright/test";
import { looksRight } from "../support/looks";
import { callApi, confirm, createKey, fill, follow, hydrated, newAddress, press, signUp } from "../support/steps";
import { expect, test } from "../support/tidings";
import { addPeople, addTraffic } from "../support/traffic";

test.describe.configure({ mode: "parallel", timeout: 400_000 });

type Paths = { test: string; live: string };
type Check = (page: Page, name: string) => Promise<void>;

async function visit(page: Page, pages: Record<string, string>, check: Check) {
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  for (const [name, path] of Object.entries(pages)) {
    await page.goto(path);
    if (!path.includes("/p/")) await hydrated(page);
    await check(page, name);
  }
  expect(errors).toEqual([]);
}

function lists({ test, live }: Paths, state: string) {
  const pages = { home: "", overview: "/overview?by=provider", log: "/log", refused: "/log/refused", attention: "/attention", providers: "/providers", keys: "/keys", team: "/team", audit: "/audit" };
  const entries = Object.entries(pages).map(([name, path]) => [`${name}-${state}`, live + path]);
  return { ...Object.fromEntries(entries), [`sandbox-${state}`]: `${test}/sandbox` };
}

function details({ test, live }: Paths, ids: Awaited<ReturnType<typeof addTraffic>>) {
  return {
    "overview-tables": `${live}/overview?view=tables&range=1h`,
    "delivery-failed": `${live}/deliveries/${ids.failed}`,
    "delivery-delivered": `${live}/deliveries/${ids.handedOff}`,
    "delivery-unknown": `${live}/deliveries/${ids.unknown}`,
    "delivery-queued": `${live}/deliveries/${ids.queued}`,
    "sandbox-sms": `${test}/sandbox?open=${ids.sms}`,
    "sandbox-push": `${test}/sandbox?open=${ids.push}`,
    "send-template": `${test}/send?template=order-shipped`,
    provider: ids.provider,
  };
}

test("pages outside, forms and empty lists are accessible and fit a phone", async ({ page, tidings }) => {
  await visit(page, { "sign-in": "/sign-in", forgot: "/forgot-password", missing: "/nowhere", "sign-up": "/sign-up" }, looksRight);
  const email = newAddress("visitor");
  await fill(page, "Email", email);
  await fill(page, "Organisation", "Shop");
  await press(page, "Sign up");
  await looksRight(page, "check-mail");
  await visit(page, { link: await tidings.linkFor(email) }, looksRight);

  const paths = await signUp(page, tidings);
  const { test, live } = paths;
  const forms = { send: `${test}/send`, "new-key": `${test}/keys/new`, "new-provider": `${live}/providers/new/smtp`, "new-sms": `${live}/providers/new/twilio`, "new-push": `${live}/providers/new/fcm` };
  const others = { organisation: "/organisations", code: "/sign-in/code", account: `${test}/account` };
  await visit(page, { ...lists(paths, "empty"), ...forms, ...others }, looksRight);
  await press(page, "Set up");
  await fill(page, "Code from the app", "000000");
  await fill(page, "Your password", "not my password");
  await press(page, "Turn on");
  await looksRight(page, "totp");
  await createKey(page, test, "Backend");
  await looksRight(page, "key");
});

test("full pages are accessible and fit a phone", async ({ page, tidings }) => {
  const paths = await signUp(page, tidings);
  const ids = await addTraffic(page, tidings, paths);
  await visit(page, { ...lists(paths, "full"), ...details(paths, ids) }, looksRight);
  await page.goto(`${paths.live}/keys`);
  await press(page, "Roll");
  await looksRight(page, "dialog");
  await page.keyboard.press("Escape");
  await press(page, "Shop");
  await looksRight(page, "menu");
  await page.keyboard.press("Escape");
  await press(page, "Menu");
  await looksRight(page, "phone-menu");
});

test("the overview in trouble is accessible and fits a phone", async ({ page, tidings }) => {
  const paths = await signUp(page, tidings);
  await addTraffic(page, tidings, paths);
  const key = await createKey(page, paths.live, "Texts");
  await callApi(page, key, "/v1/notifications", { to: { phone: "+447700900123" }, content: { sms: { text: "No account takes this." } } });
  await page.goto(`${paths.live}/settings`);
  await fill(page, "Monthly budget, in dollars", "0");
  await press(page, "Save settings");
  await expect(async () => {
    await page.goto(`${paths.live}/overview?range=1h`);
    await expect(page.locator("#figures")).toContainText("The budget is spent", { timeout: 500 });
  }).toPass();
  await looksRight(page, "overview-trouble");
});

test("pages about recipients are accessible and fit a phone", async ({ page, tidings }) => {
  const paths = await signUp(page, tidings);
  const under = (pages: Record<string, string>) => Object.fromEntries(Object.entries(pages).map(([name, path]) => [name, paths.test + path]));
  const empty = { "recipients-empty": "/recipients", "suppressions-empty": "/suppressions", "imports-empty": "/imports" };
  await visit(page, under(empty), looksRight);
  const { dashboard, center } = await addPeople(page, paths);
  const forms = { "imports-full": "/imports", "person-edit": "/recipients/member-1/edit", category: "/categories/newsletter", settings: "/settings" };
  await visit(page, { ...dashboard, ...center, "dead-link": "/p/nothing", ...under(forms) }, looksRight);
  await page.goto(`${paths.test}/send`);
  await fill(page, "HTML (optional)", '<h1 style="color: teal">Hello</h1>');
  await press(page, "Dry run");
  await expect(page.frameLocator("iframe").getByRole("heading")).toHaveCSS("color", "rgb(0, 128, 128)");
  await looksRight(page, "dry-run");
});

test("pages about templates are accessible and fit a phone", async ({ page, tidings }) => {
  const { test } = await signUp(page, tidings);
  await visit(page, { "templates-empty": `${test}/templates`, "new-template": `${test}/new-template` }, looksRight);
  for (const starter of ["login-code", "newsletter", "order-shipped"]) {
    await page.goto(`${test}/new-template`);
    await fill(page, "Key", starter);
    await page.locator(`[value=${starter}]`).check();
    await press(page, "Create template");
    await expect(page.frameLocator("iframe").getByRole("heading", { level: 1 })).toBeVisible();
    await looksRight(page, `editor-${starter}`);
  }
  await fill(page, "Subject", "Order {{ order }} is on its way");
  await press(page, "Save and publish to test");
  await press(page, "SMS");
  await looksRight(page, "editor-sms");
  const pages = { "templates-full": `${test}/templates`, history: `${test}/templates/order-shipped/history`, layout: `${test}/snippet?kind=layout&key=default` };
  await visit(page, pages, looksRight);
});

test("the operator's console is accessible, fits a phone, and suspends a tenant", async ({ page, tidings }) => {
  const name = "Overseen <mark>shop</mark>";
  const { live } = await signUp(page, tidings, name);
  await page.goto(`${live}/settings`);
  await fill(page, "Monthly budget, in dollars", "0");
  await press(page, "Save settings");
  await page.goto(tidings.operatorLink());
  await press(page, "Open the console");
  await visit(page, { "console-system": "/operator", "console-tenants": "/operator/tenants?search=overseen" }, looksRight);
  await follow(page, name);
  await fill(page, "Recipients a second", "0");
  await press(page, "Save limits");
  await expect(page.getByRole("alert")).toHaveText("Use 1 or more.");
  await confirm(page, "Suspend");
  await expect(page.locator(".facts")).toContainText("Suspended");
  await looksRight(page, "console-tenant");

  await expect(async () => {
    await page.goto(`${live}/attention`);
    await expect(page.getByRole("row", { name: "The budget is spent" })).toContainText("Open", { timeout: 500 });
  }).toPass();
  await looksRight(page, "alerts");
});

test("markup in a name, subject or key shows as text everywhere", async ({ page, tidings }) => {
  const mark = `"'></title></option><mark>x</mark><script>window.ran=1</script>`;
  const paths = await signUp(page, tidings, `Shop${mark}`);
  const ids = await addTraffic(page, tidings, paths, mark);
  const search = `${paths.live}/log?search=${encodeURIComponent(`customer-208${mark}`)}`;

  const { dashboard, center } = await addPeople(page, paths, mark);
  const templates = Object.fromEntries(["", "/order-shipped", "/order-shipped/history"].map((path) => [`templates${path}`, `${paths.test}/templates${path}`]));
  await visit(page, { ...lists(paths, "full"), ...details(paths, ids), ...dashboard, ...center, ...templates, search }, async (page, name) => {
    await expect(page.locator("mark"), name).toHaveCount(0);
    await expect(page, name).toHaveTitle(/<mark>x<\/mark>/);
    if (name !== "team-full") expect(await page.locator("main").textContent(), name).toContain(mark);
  });

  // A template's own markup is rendered, but runs nothing even when it is opened by itself.
  await page.goto(`${paths.test}/deliveries/${ids.email}/html`);
  await expect(page.locator("mark")).toHaveCount(1);
  expect(await page.evaluate(() => ["ran" in window, window.origin])).toEqual([false, "null"]);
});
