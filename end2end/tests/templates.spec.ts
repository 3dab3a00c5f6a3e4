import { callApi, confirm, createKey, fill, follow, hydrated, press, signUp } from "../support/steps";
import { expect, test } from "../support/tidings";

test("a template is edited, previewed, published, sent and rolled back", async ({ page, context, tidings }) => {
  const { test } = await signUp(page, tidings);
  const key = await createKey(page, test, "Backend", ["log"]);
  const send = async (data: object) => {
    const request = { key: crypto.randomUUID(), to: { email: "buyer@example.com" }, template: "welcome", channels: ["email"], data };
    const answer = await (await callApi(page, key, "/v1/notifications", request)).json();
    if (!answer.id) return answer.field;
    const headers = { authorization: `Bearer ${key}` };
    const captured = async () => (await (await page.request.get("/v1/sandbox/messages", { headers })).json()).data[0];
    await expect.poll(async () => (await captured())?.delivery.slice(4, -4)).toBe(answer.id.slice(4, -4));
    return (await captured()).text.split("\n")[0];
  };
  await follow(page, "Templates");
  await follow(page, "New template");
  await fill(page, "Key", "welcome");
  await press(page, "Create template");
  await hydrated(page);
  const mail = page.frameLocator("iframe");

  await fill(page, "Markdown", "# Welcome\n\n{{ name ");
  await expect(page.locator("#preview")).toContainText("Line 3, column");
  await press(page, "Save a draft");
  await expect(page.getByLabel("Markdown")).toHaveAccessibleDescription(/Line 3, column/);
  await hydrated(page);
  await fill(page, "Markdown", "# Welcome, {{ name }}");
  await expect(mail.getByRole("heading")).toHaveText("Welcome, [name]");
  await fill(page, "name", "<Shopper>");
  await expect(mail.getByRole("heading")).toHaveText("Welcome, <Shopper>");
  await page.getByLabel("Phone").check();
  expect((await page.locator("iframe").boundingBox())!.width).toBeLessThan(380);

  await press(page, "+ SMS");
  await hydrated(page);
  await fill(page, "Text", "Olá {{ name }}");
  await expect(page.locator("#preview")).toContainText("1 segment in UCS-2, because of “á”");
  await press(page, "Email");
  await page.getByLabel("A new locale").fill("de");
  await press(page, "Add a locale");
  await fill(page, "Markdown", "# Willkommen");
  await press(page, "Save and publish to test");
  await expect(page.getByRole("status")).toHaveText("Version 2 is published to test.");
  expect([await send({ name: "you" }), await send({})]).toEqual(["Welcome, you", "data.name"]);

  const colleague = await context.newPage();
  await colleague.goto(page.url());
  await fill(colleague, "Markdown", "# Hello, {{ name }} of {{ city }}");
  await press(colleague, "Save a draft");
  await fill(page, "Subject", "Mine");
  await press(page, "Save a draft");
  await expect(page.getByText("Someone else saved version 3")).toBeVisible();
  await expect(page.getByLabel("Subject")).toHaveValue("Mine");
  await page.getByText("Send a test", { exact: true }).click();
  await press(page, "Send this as a test");
  await follow(page, "See what became of it");
  await expect(page.getByRole("heading", { name: "Mine" })).toBeVisible();

  await page.goto(`${test}/templates/welcome/history`);
  await expect(page.locator("ins")).toHaveText("+ # Hello, {{ name }} of {{ city }}");
  const version = (number: number) => page.getByRole("row", { name: `Version ${number}` });
  await version(3).getByRole("button", { name: "Publish to test" }).click();
  await expect(page.getByText("Version 3 needs `city`")).toBeVisible();
  await press(page, "Publish anyway");
  expect(await send({ name: "you", city: "Oslo" })).toBe("Hello, you of Oslo");
  await version(2).getByRole("button", { name: "Roll test back" }).click();
  expect(await send({ name: "you" })).toBe("Welcome, you");
  await confirm(version(2), "Promote to live");
  await expect(version(2).locator(".badge")).toHaveText(["In test", "Live"]);
});
