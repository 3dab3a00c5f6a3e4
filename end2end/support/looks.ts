// Set SCREENSHOTS to a folder to get a picture of every page, in both themes and at both widths.
import AxeBuilder from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";

const LOOKS = [["light", 1440], ["dark", 1440], ["light", 390], ["dark", 390]] as const;

/** Accessible, and no wider than the screen. It leaves the page at a phone's width. */
export async function looksRight(page: Page, name: string) {
  for (const [index, [colorScheme, width]] of LOOKS.entries()) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const look = `${name}-${colorScheme}-${width}`;
    expect(await page.evaluate(() => document.documentElement.scrollWidth), look).toBeLessThanOrEqual(width);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${look}.png`, fullPage: true });
    // The first and the last between them cover both themes and both layouts. A frame holds a tenant's own HTML.
    if (index % 3 > 0) continue;
    const { violations } = await new AxeBuilder({ page }).setLegacyMode().options({ iframes: false }).analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), look).toEqual([]);
  }
}
