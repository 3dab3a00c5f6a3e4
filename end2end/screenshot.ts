// Makes the README's picture from `tidings demo`. Run it with scripts/screenshot.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "@playwright/test";
import { fill, PASSWORD } from "./support/steps";
import { BINARY } from "./support/tidings";

const MINUTES = Number(process.env.DEMO_MINUTES ?? 10);

test("the overview, with simulated traffic", async ({ page }) => {
  test.setTimeout((MINUTES + 3) * 60_000);
  const demo = spawn(BINARY, ["demo", "--listen", "127.0.0.1:0"], { env: { PATH: process.env.PATH, RUST_LOG: "error" }, stdio: ["ignore", "pipe", "inherit"] });
  try {
    let output = "";
    demo.stdout.on("data", (chunk) => (output += chunk));
    await expect.poll(() => output, { timeout: 60_000 }).toContain("is listening");
    await page.goto(output.split(/\s/).find((word) => word.startsWith("http")) ?? "");
    await fill(page, "New password", PASSWORD);
    await page.keyboard.press("Enter");
    await page.waitForURL(/test$/);
    // So that the chart has some minutes to show.
    await page.waitForTimeout(MINUTES * 60_000);
    await page.setViewportSize({ width: 1360, height: 1180 });
    await page.goto(page.url().replace(/test$/, "live/overview?range=1h"));
    await page.screenshot({ path: "../docs/dashboard.png" });
  } finally {
    demo.kill();
    await once(demo, "exit");
  }
});
