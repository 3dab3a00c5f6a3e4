import { anEmail, callApi, confirm, connectProvider, createKey, fill, follow, press, signUp } from "../support/steps";
import { expect, PROVIDER_KEY, test } from "../support/tidings";
import { addTraffic } from "../support/traffic";

test("receipts reach the timeline, and what went wrong is listed by cause and retried", async ({ page, tidings }) => {
  const paths = await signUp(page, tidings);
  const ids = await addTraffic(page, tidings, paths);
  await page.goto(`${paths.live}/deliveries/${ids.handedOff}`);
  await expect(page.locator("#answer")).toContainText("Delivered");
  await expect(page.locator(".timeline")).toContainText("Opened.");

  await expect(async () => {
    await follow(page, "Needs attention");
    await expect(page.getByText("Callbacks refused in the last day: 1.")).toBeVisible({ timeout: 500 });
  }).toPass();
  await expect(page.getByRole("row", { name: "never answered" })).toContainText("Unknown");
  await confirm(page.getByRole("row", { name: "refused this message" }), "Retry");
  await expect(page.getByRole("status")).toHaveText("Queued 1 again.");
  await page.goto(`${paths.live}/deliveries/${ids.failed}`);
  await expect(page.getByRole("row", { name: "Message refused" })).toHaveCount(2);

  await page.goto(ids.provider);
  await expect(page.getByText(`${tidings.url}/callbacks/prv_`)).toBeVisible();
  await expect(page.locator(".facts")).toContainText("$0.0016 for 4 messages");
});

test("a broken account and a spent budget show, and mending them sends what waited", async ({ page, tidings }) => {
  const { live } = await signUp(page, tidings);
  const key = await createKey(page, live, "Backend");
  await connectProvider(page, tidings, live, "Mail", "mistyped");
  await follow(page, "Settings");
  await fill(page, "Monthly budget, in dollars", "0.0004");
  await press(page, "Save settings");
  for (const to of ["first", "second"]) await callApi(page, key, "/v1/notifications", anEmail(`${to}@example.com`));
  const sees = (section: string, text: string) =>
    expect(async () => {
      await follow(page, section);
      await expect(page.locator("main")).toContainText(text, { timeout: 500 });
    }).toPass();
  const picture = (name: string) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-light-1440.png`, fullPage: true });

  await sees("Needs attention", "The key is not valid.");
  await picture("attention-broken");
  await follow(page, "Mail");
  await picture("provider-broken");
  await fill(page, "API key", PROVIDER_KEY);
  await press(page, "Save changes");

  await sees("Providers", "Priorities 2 and 3 are waiting.");
  await sees("Log", "Handed off");
  await sees("Log", "The month's budget is spent");
  await follow(page, "Settings");
  await fill(page, "Monthly budget, in dollars", "25");
  await press(page, "Save settings");
  await sees("Providers", "$0.0008 of this month's budget of $25 is spent.");
});

test("a price list keeps what was typed, and names the line at fault", async ({ page, tidings }) => {
  const { live } = await signUp(page, tidings);
  await page.goto(`${live}/providers/new/twilio`);
  const fillIn = async (prices: string) => {
    await fill(page, "Account SID", `AC${"0".repeat(32)}`);
    await fill(page, "Auth token", PROVIDER_KEY);
    await fill(page, "From", "+15005550006");
    await fill(page, "API address (optional)", tidings.providerUrl);
    await fill(page, "Prices by country (optional)", prices);
    await press(page, "Connect");
  };
  const prices = page.getByLabel("Prices by country (optional)");

  await fillIn("GB 0.04\nFR 0,07");
  await expect(page.getByRole("alert")).toContainText("Line 2");
  await expect(prices).toHaveValue("GB 0.04\nFR 0,07");
  await fillIn("gb\t$0.04\n\nFR, 0.07\n");

  await expect(prices).toHaveValue("FR 0.07\nGB 0.04\n");
});
