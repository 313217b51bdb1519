// The validator in the system's Chromium, or with ONCEWARD_BROWSER=firefox in its Firefox. It is opened as a
// file, as a user would.

import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";
import { filesBelow } from "./places.js";

const PAGE = new URL("../dist/validator.html", import.meta.url).href;

export const IS_FIREFOX = process.env.ONCEWARD_BROWSER === "firefox";

const DOWNLOADS = fs.mkdtempSync(path.join(os.tmpdir(), "onceward-"));
process.on("exit", () => fs.rmSync(DOWNLOADS, { recursive: true, force: true }));

export const launch = () =>
  IS_FIREFOX
    ? firefox.launch({
        channel: "moz-firefox",
        executablePath: "/usr/bin/firefox-esr",
        downloadsPath: DOWNLOADS,
      })
    : chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });

/** Firefox's driver gives an input no folder, so the folder's real files go through another input. */
async function chooseInFirefox(page, selector, folder) {
  const names = filesBelow(folder);
  await page.evaluate(() => {
    const settings = { id: "lent", type: "file", multiple: true, hidden: true };
    document.body.append(Object.assign(document.createElement("input"), settings));
  });
  await page.setInputFiles(
    "#lent",
    names.map((name) => path.join(folder, name)),
  );
  const paths = names.map((name) => `${path.basename(folder)}/${name}`);
  await page.evaluate(
    ([selector, paths]) => {
      const lent = document.getElementById("lent");
      const files = [...lent.files].map((file, at) =>
        Object.defineProperty(file, "webkitRelativePath", { value: paths[at] }),
      );
      lent.remove();
      const input = document.querySelector(selector);
      Object.defineProperty(input, "files", { value: files, configurable: true });
      input.dispatchEvent(new Event("change"));
    },
    [selector, paths],
  );
}

/** Its driver does not tell of a download that a page has made. */
async function downloadOfFirefox() {
  for (const file = path.join(DOWNLOADS, "onceward-report.json"); ; await setTimeout(20)) {
    const text = fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "";
    if (text.endsWith("\n}")) {
      fs.rmSync(file);
      return text;
    }
  }
}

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

  pick(folder, input = "#folder") {
    return this.after(() =>
      IS_FIREFOX
        ? chooseInFirefox(this.page, input, folder)
        : this.page.setInputFiles(input, folder),
    );
  }

  /** Only Chromium's driver can drop. */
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
    if (IS_FIREFOX) {
      await this.page.click("text=Download the report");
      return JSON.parse(await downloadOfFirefox());
    }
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
