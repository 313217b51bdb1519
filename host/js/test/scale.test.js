import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { launch, Validator } from "./browser.js";
import { connect, directory } from "./places.js";

const [MEBIBYTES, BLOBS] = [2048, 10_000];

async function writeJob(client) {
  const job = await client.checkpoints("state").takeOver();
  const [stream, draft, block] = [await job.open("large"), await job.begin(), randomBytes(1 << 20)];
  for (let count = 0; count < MEBIBYTES; count++) await stream.write(block);
  await draft.addStream(await stream.persist());
  for (let count = 0; count < BLOBS; count++)
    await draft.addBlob(`${count}.sst`, block.subarray(0, 1024));
  await draft.save();
}

/** The peak of the page's process, with its worker, and how much of that is Chromium's shared code. */
async function memory(browser) {
  const { processInfo } = await (
    await browser.newBrowserCDPSession()
  ).send("SystemInfo.getProcessInfo");
  const measure = ({ id }) => {
    const status = fs.readFileSync(`/proc/${id}/status`, "utf8");
    return [/VmHWM:\s*(\d+)/, /RssFile:\s*(\d+)/].map((field) => field.exec(status)[1] >> 10);
  };
  return processInfo
    .filter(({ type }) => type === "renderer")
    .map(measure)
    .sort((a, b) => b[0] - a[0])[0];
}

test("a large job is checked in bounded memory, and can be cancelled meanwhile", async (t) => {
  const root = directory(t);
  await writeJob(connect(t, root));
  const browser = await launch();
  const validator = await Validator.open(t, browser);
  t.after(() => browser.close());
  const { page } = validator;
  await page.evaluate(() => {
    const longest = (window.longest = { frame: 0, script: 0 });
    new PerformanceObserver((list) => {
      for (const { duration, scripts } of list.getEntries()) {
        longest.frame = Math.max(longest.frame, duration);
        longest.script = Math.max(longest.script, ...scripts.map((script) => script.duration));
      }
    }).observe({ type: "long-animation-frame" });
  });
  const began = performance.now();
  assert.match(await validator.pick(root), /^Recoverable from checkpoint/);
  const [milliseconds, [peak, code]] = [performance.now() - began, await memory(browser)];
  t.diagnostic(
    JSON.stringify({ milliseconds, peak, code, longest: await page.evaluate("longest") }),
  );
  assert.ok(peak - code < 256, `${peak} MiB, of which ${code} are Chromium's code`);
  const { verify } = await validator.report();
  assert.equal(verify.stores[0].blobs.length, BLOBS);
  assert.ok(verify.sound_bytes >= MEBIBYTES * 2 ** 20 + BLOBS * 1024);

  // The page's own thread clicks, which it could not if the check held it.
  await page.evaluate(() => {
    const progress = document.getElementById("progress");
    const cancel = () => progress.value > 0 && document.getElementById("cancel").click();
    new MutationObserver(cancel).observe(progress, { attributeFilter: ["value"] });
  });
  assert.equal(await validator.pick(root), "Cancelled");
});
