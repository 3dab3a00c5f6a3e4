import { readFileSync } from "node:fs";
import { callApi, confirm, createKey, fill, follow, press, signUp, title, upload } from "../support/steps";
import { expect, test } from "../support/tidings";

test("the link in an email leads to a preference that stops the next send", async ({ page, browser, tidings }) => {
  const { test } = await signUp(page, tidings);
  const key = await createKey(page, test, "Backend");
  const offer = (subject: string) => ({
    to: { id: "customer-1", email: "buyer@example.com", locale: "es" },
    category: "promotional",
    content: { email: { subject, html: "<p>On sale</p>" } },
  });
  await callApi(page, key, "/v1/notifications", offer("First"));
  await follow(page, "Open the sandbox");
  const link = await page.frameLocator("iframe").getByRole("link", { name: "Gestionar preferencias" }).getAttribute("href");

  const phone = await (await browser.newContext({ javaScriptEnabled: false, viewport: { width: 390, height: 800 } })).newPage();
  await phone.goto(link!);
  await expect(title(phone)).toHaveText("Tus preferencias de notificación");
  await follow(phone, "English");
  await phone.getByLabel("Offers: Email").uncheck();
  await fill(phone, "Email: From", "22:00");
  await press(phone, "Save");
  await expect(phone.getByRole("alert")).toContainText("Give a start and a different end");
  await expect(phone.getByLabel("Offers: Email")).not.toBeChecked();
  await fill(phone, "Email: To", "22:01");
  await phone.getByLabel("Time zone").selectOption("Europe/Madrid");
  await press(phone, "Save");
  await expect(phone.getByRole("status")).toHaveText("Your preferences are saved.");

  await callApi(page, key, "/v1/notifications", offer("Second"));
  await follow(page, "Log");
  await page.getByRole("link", { name: "customer-1" }).first().click();
  await expect(page.locator("#answer")).toContainText("Suppressed, because the recipient opted out.");
  await follow(page, "See their preferences");
  await expect(page.getByRole("row", { name: "Their preference center" })).toContainText("☐ Offers: Email");
  await expect(page.getByText("Europe/Madrid")).toBeVisible();

  await press(phone, "Stop everything optional");
  await expect(phone.getByRole("status")).toHaveText("You now get only essential messages.");
  await page.goto(`${test}/send`);
  await fill(page, "To", "customer-1");
  await press(page, "Dry run");
  await expect(page.getByRole("status")).toContainText("would be suppressed, because the recipient opted out");
  await page.getByLabel("Category").selectOption("security");
  await press(page, "Dry run");
  await expect(page.getByRole("status")).toContainText("would go now");
});

test("a file is previewed, imported and mended, and a person is exported and erased", async ({ page, tidings }) => {
  const { test } = await signUp(page, tidings);
  await page.goto(`${test}/imports`);
  await upload(page, "empty.csv", "\n");
  await expect(page.getByLabel("CSV or xlsx file")).toHaveAccessibleDescription(/The file is empty/);
  await upload(page, "kunden.csv", "Kunde;E-Mail;Consent at\n007;a@example.com;01/02/2024\n008;nobody;\n");
  await page.getByLabel("Import “Kunde” as").selectOption("Id");
  await press(page, "Start import");
  await expect(page.getByLabel("A date such as")).toHaveAccessibleDescription(/on line 2 reads two ways/);
  await page.getByLabel("A date such as").selectOption("day_first");
  await press(page, "Start import");
  await expect(page.getByText("2 of 2 rows read.")).toBeVisible();
  const download = async (name: string) => {
    const [file] = await Promise.all([page.waitForEvent("download"), follow(page, name)]);
    return readFileSync(await file.path(), "utf8");
  };
  expect(await download("Download them all")).toContain('"008","nobody"');

  await follow(page, "See the recipients");
  await follow(page, "007");
  await expect(page.getByText("Given on 1 Feb 2024.")).toBeVisible();
  await follow(page, "Edit");
  await fill(page, "Phone", "07911 123456");
  await press(page, "Save changes");
  await expect(page.getByLabel("Phone")).toHaveAccessibleDescription(/no region is set/);
  await fill(page, "Phone", "+44 7911 123456");
  await press(page, "Save changes");
  expect(JSON.parse(await download("Export")).recipient.phone).toBe("+447911123456");
  await confirm(page, "Erase");
  await expect(page.getByText("Nobody is here yet")).toBeVisible();
});
