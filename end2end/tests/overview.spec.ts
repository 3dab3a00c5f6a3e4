import { anEmail, callApi, createKey, follow, press, signUp } from "../support/steps";
import { expect, test } from "../support/tidings";
import { addTraffic } from "../support/traffic";

test("a figure leads to the deliveries behind it", async ({ page, tidings }) => {
  const paths = await signUp(page, tidings);
  await addTraffic(page, tidings, paths);
  await page.goto(`${paths.live}/overview`);
  const tile = (name: string) => page.locator(".headline a", { hasText: name });
  await expect(tile("Accepted")).toContainText("8");
  await expect(tile("by receipt")).toContainText("1 by receipt");
  const rows = page.locator("tbody tr");

  await tile("Failed").click();
  await expect(rows).toHaveText([/customer-502/]);
  await page.goBack();
  await page.locator(".bars").getByRole("link", { name: "Handed off", exact: true }).click();
  await expect(rows).toHaveText(Array(4).fill(/Handed off|Delivered/));
  await page.goBack();
  await follow(page, "The recipient has no address on this channel");
  await expect(rows).toHaveText([/customer-115/]);
  await page.goBack();
  await follow(page, "By provider");
  await page.getByRole("row", { name: "SendGrid" }).getByRole("link", { name: "6", exact: true }).click();
  await expect(rows).toHaveCount(6);

  await follow(page, "Overview");
  await page.getByLabel("Category").selectOption("security");
  await page.getByLabel("Range").selectOption("Last 30 days");
  await press(page, "Apply");
  await expect(tile("So arrival is not known")).toContainText("No receipts");
  const today = page.locator(".chart").first().locator(".period").last();
  await today.locator("rect").hover();
  await expect(today.locator("text")).toBeVisible();
  await expect(today.locator("text")).toContainText("Handed off 1");
  await today.locator("rect").click();
  await expect(rows).toHaveText([/member@example.com/]);
});

test("the overview updates by itself, and says what is wrong", async ({ page, tidings }) => {
  const { live } = await signUp(page, tidings);
  const key = await createKey(page, live, "Backend");
  await page.goto(`${live}/overview`);
  await expect(page.getByText("Nothing was accepted in the last day")).toBeVisible();

  await callApi(page, key, "/v1/notifications", anEmail("buyer@example.com"));

  await expect(page.locator("#figures")).toContainText("Email: 1 waiting would expire. No account takes them.");
  await expect(page.locator(".headline")).toContainText("Accepted1");
  const download = page.waitForEvent("download");
  await follow(page, "Download CSV");
  expect((await download).suggestedFilename()).toBe("metrics.csv");
});
