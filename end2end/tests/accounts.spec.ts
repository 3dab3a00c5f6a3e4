import { TOTP } from "otpauth";
import { anotherBrowser, fill, follow, PASSWORD, press, signIn, signUp, title } from "../support/steps";
import { expect, test } from "../support/tidings";

const NEW_PASSWORD = "a different long password";

test("a reset link works once, and ends every other sign-in", async ({ page, browser, tidings }) => {
  const { email } = await signUp(page, tidings);
  const other = await anotherBrowser(browser, tidings);
  await other.goto("/");
  await follow(other, "Reset it");
  await fill(other, "Email", email);
  await press(other, "Email me a link");
  const link = await tidings.linkFor(email);
  await other.goto(link);
  await fill(other, "New password", "short");
  await press(other, "Save password");
  await expect(other.getByRole("alert")).toHaveText("Use 10 to 256 characters.");
  await fill(other, "New password", NEW_PASSWORD);
  await press(other, "Save password");
  await expect(title(other)).toHaveText("Home");

  await follow(page, "Log");
  await signIn(page, email);
  await expect(page.getByRole("alert")).toContainText("do not match");
  await expect(page.getByLabel("Email")).toHaveValue(email);
  await signIn(page, email.toUpperCase(), NEW_PASSWORD);
  await expect(title(page)).toHaveText("Log");
  await page.goto(link);
  await expect(title(page)).toHaveText("This link no longer works");
});

test("devices can be signed out, one by one or by a change of password", async ({ page, browser, tidings }) => {
  const { email } = await signUp(page, tidings);
  const other = await anotherBrowser(browser, tidings);
  await signIn(other, email);
  await expect(title(other)).toHaveText("Home");
  await follow(page, "Your account");
  await page.getByRole("table").getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("status")).toContainText("signed out");
  await other.reload();
  await signIn(other, email);
  await expect(title(other)).toHaveText("Home");

  await fill(page, "Current password", PASSWORD);
  await fill(page, "New password", NEW_PASSWORD);
  await press(page, "Change password");

  await expect(page.getByRole("status")).toContainText("Your password is changed");
  await other.reload();
  await expect(title(other)).toHaveText("Sign in");
  await press(page, "Shop");
  await press(page, "Sign out");
  await page.goto("/");
  await expect(title(page)).toHaveText("Sign in");
});

test("a second factor is needed after the password and after a reset, and each code works once", async ({ page, browser, tidings }) => {
  const { email, test } = await signUp(page, tidings);
  await follow(page, "Your account");
  await press(page, "Set up");
  const app = new TOTP({ secret: await page.locator(".secret code").innerText() });
  const first = app.generate();
  await fill(page, "Code from the app", first);
  await fill(page, "Your password", PASSWORD);
  await press(page, "Turn on");
  const [recovery] = (await page.locator("pre").innerText()).split("\n");

  const other = await anotherBrowser(browser, tidings);
  const give = async (code: string) => {
    await fill(other, "Code", code);
    await press(other, "Continue");
  };
  await signIn(other, email);
  await other.goto(`${test}/log`);
  await expect(title(other)).toHaveText("Sign in");
  await signIn(other, email);
  await give(first);
  await expect(other.getByRole("alert")).toContainText("it has been used");
  await give(recovery);
  await expect(title(other)).toHaveText("Log");

  await other.goto("/forgot-password");
  await fill(other, "Email", email);
  await press(other, "Email me a link");
  await other.goto(await tidings.linkFor(email));
  await fill(other, "New password", NEW_PASSWORD);
  await press(other, "Save password");
  await give(recovery);
  await expect(other.getByRole("alert")).toContainText("it has been used");
  await give(app.generate({ timestamp: Date.now() + 30_000 }));
  await follow(other, "Your account");
  await expect(other.getByText("9 recovery codes left")).toBeVisible();

  await follow(other, "Turn off");
  await fill(other, "Your password", NEW_PASSWORD);
  await press(other, "Turn off");
  await expect(other.getByRole("status")).toContainText("is off");
  await signIn(page, email, NEW_PASSWORD);
  await expect(title(page)).toHaveText("Home");
});
