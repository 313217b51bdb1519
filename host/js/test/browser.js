// The validator in the system's Chromium, opened as a file, as a user would.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { chromium } from "playwright-core";

const PAGE = new URL("../dist/validator.html", import.meta.url).href;

export const launch = () =>
  chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

export class Validator {
  /** The test fails if the page then makes any request, or logs any error. */
  static async open(t, browser, options) {
    const context = await browser.newContext({
      offline: true,
      viewport: { width: 1000, height: 800 },
      ...options,
    });
    const page = await context.newPage();
    page.setDefaultTimeout(300_000);
    await page.goto(PAGE);
    const surprises = [];
    // The worker's source is a blob that the page has made in its own memory.
    context.on(
      "request",
      (request) => request.url().startsWith("blob:") || surprises.push(request.url()),
    );
    page.on("console", (message) => message.type() === "error" && surprises.push(message.text()));
    page.on("pageerror", (error) => surprises.push(error));
    page.on("dialog", (dialog) => surprises.push(dialog.message()));
    t.after(async () => {
      await context.close();
      assert.deepEqual(surprises, []);
    });
    return Object.assign(new Validator(), { page, surprises });
  }

  /** Does something that ends in a verdict, and gives its title. */
  async after(act) {
    await this.page.evaluate(() => document.getElementById("result").replaceChildren());
    await act();
    return (await this.page.locator("#verdict h2").textContent()).replace(/^[✓!✕] /, "");
  }

  pick(folder) {
    return this.after(() => this.page.setInputFiles("#folder", folder));
  }

  drop(...files) {
    return this.after(async () => {
      const session = await this.page.context().newCDPSession(this.page);
      for (const type of ["dragEnter", "dragOver", "drop"]) {
        await session.send("Input.dispatchDragEvent", {
          type,
          x: 300,
          y: 150,
          data: { items: [], files, dragOperationsMask: 1 },
        });
      }
    });
  }

  paste(text) {
    return this.after(async () => {
      if (!(await this.page.isVisible("#handle"))) await this.page.click("text=Paste a handle");
      await this.page.fill("#handle", text);
      await this.page.click("text=Check the handle");
    });
  }

  async report() {
    const [download] = await Promise.all([
      this.page.waitForEvent("download"),
      this.page.click("text=Download the report"),
    ]);
    return JSON.parse(fs.readFileSync(await download.path(), "utf8"));
  }

  async screenshot(name) {
    const to = process.env.ONCEWARD_SCREENSHOTS;
    if (to) await this.page.screenshot({ path: path.join(to, `${name}.png`), fullPage: true });
  }
}
