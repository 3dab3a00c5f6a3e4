// Makes the README's picture. Run it with scripts/screenshot.
import { signUp } from "./support/steps";
import { test } from "./support/tidings";
import { addTraffic } from "./support/traffic";

test("the log, with simulated traffic", async ({ page, tidings }) => {
  const paths = await signUp(page, tidings, "Example shop");
  await addTraffic(page, tidings, paths);
  await page.setViewportSize({ width: 1280, height: 860 });
  await page.goto(`${paths.live}/log`);
  await page.screenshot({ path: "../docs/dashboard.png" });
});
