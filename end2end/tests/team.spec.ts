import type { Page } from "@playwright/test";
import { anotherBrowser, confirm, fill, follow, invite, newAddress, PASSWORD, press, signUp, title } from "../support/steps";
import { expect, test } from "../support/tidings";

test("an invited person belongs to two organisations until they are removed", async ({ page, browser, tidings }) => {
  const { test } = await signUp(page, tidings, "First");
  const guest = await anotherBrowser(browser, tidings);
  const { email } = await signUp(guest, tidings, "Second");
  await invite(page, test, email, "Viewer");
  await guest.goto(await tidings.linkFor(email));
  await expect(title(guest)).toHaveText("Join First");
  await fill(guest, "Your password", PASSWORD);
  await press(guest, "Join");
  await press(guest, "First");
  await expect(guest.locator(".menu a")).toContainText(["Second", "First"]);

  await page.reload();
  await confirm(page.getByRole("row", { name: email }), "Remove");

  await expect(page.getByRole("status")).toContainText("no longer in the team");
  await guest.reload();
  await expect(title(guest)).toHaveText("Nothing is here");
  await confirm(page, "Leave");
  await expect(page.getByRole("alert")).toContainText("A team needs an owner");
  await follow(page, "Audit log");
  await expect(page.locator("tbody tr")).toContainText([`Removed ${email}`, "Joined as viewer", `Invited ${email}`, "Created “First”"]);
});

async function offered(page: Page, live: string) {
  const has = async (path: string, selector: string) => {
    await page.goto(live + path);
    return (await page.locator(selector).count()) > 0;
  };
  return {
    send: await has("/send", "form#send"),
    keys: await has("/keys", "a[href$='/keys/new']"),
    providerKeys: await has("/keys/new", "[value=providers]"),
    providers: await has("/providers", "a[href*='/providers/new']"),
    invite: await has("/team", "[name=role][value=admin]"),
    inviteOwners: await has("/team", "[name=role][value=owner]"),
    audit: await has("/audit", "table"),
  };
}

test("each role is offered only what it may do", async ({ page, browser, tidings }) => {
  const { live } = await signUp(page, tidings);
  const [member, email] = [await anotherBrowser(browser, tidings), newAddress("member")];
  await invite(page, live, email, "Viewer");
  await member.goto(await tidings.linkFor(email));
  await fill(member, "New password", PASSWORD);
  await press(member, "Join");
  await expect(title(member)).toHaveText("Home");

  for (const [role, expected] of Object.entries({
    Viewer: [],
    Developer: ["send", "keys"],
    Admin: ["send", "keys", "providerKeys", "providers", "invite", "audit"],
    Owner: ["send", "keys", "providerKeys", "providers", "invite", "inviteOwners", "audit"],
  })) {
    await page.goto(`${live}/team`);
    const row = page.getByRole("row", { name: email });
    await row.getByRole("button", { name: "Change role" }).click();
    await row.getByLabel("New role").selectOption(role);
    await row.getByRole("dialog").getByRole("button", { name: "Change role" }).click();
    await expect(page.getByRole("status")).toHaveText("The role is changed.");
    const allowed = Object.entries(await offered(member, live)).filter(([, is]) => is);
    expect(allowed.map(([what]) => what), role).toEqual(expected);
  }
});
