// ONCEWARD_VALIDATOR_SCALE=10 makes this a stream of 2 GiB and a store of 10,000 blobs.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { launch, Validator } from "./browser.js";
import { connect, directory } from "./places.js";

const SCALE = Number(process.env.ONCEWARD_VALIDATOR_SCALE ?? 1);
const [MEBIBYTES, BLOBS] = [Math.ceil(204.8 * SCALE), 1000 * SCALE];

async function writeJob(client) {
  const job = await client.checkpoints("state").takeOver();
  const [stream, draft, block] = [await job.open("large"), await job.begin(), randomBytes(1 << 20)];
  for (let count = 0; count < MEBIBYTES; count++) await stream.write(block);
  await draft.addStream(await stream.persist());
  for (let count = 0; count < BLOBS; count++)
    await draft.addBlob(`${count}.sst`, block.subarray(0, 1024));
  await draft.save();
}

/** The most that the page's process, with its worker, has held in memory. */
async function peakMebibytes(browser) {
  const { processInfo } = await (
    await browser.newBrowserCDPSession()
  ).send("SystemInfo.getProcessInfo");
  const peak = ({ id }) =>
    /VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${id}/status`, "utf8"))[1] / 1024;
  return Math.max(...processInfo.filter(({ type }) => type === "renderer").map(peak));
}

test("a large job is checked in bounded memory, and can be cancelled meanwhile", async (t) => {
  const root = directory(t);
  await writeJob(connect(t, root));
  const browser = await launch();
  const validator = await Validator.open(t, browser);
  t.after(() => browser.close());
  const { page } = validator;
  await page.evaluate(() => {
    window.longest = 0;
    const note = (list) =>
      (window.longest = Math.max(
        window.longest,
        ...list.getEntries().map((task) => task.duration),
      ));
    new PerformanceObserver(note).observe({ type: "longtask" });
  });
  const began = performance.now();
  assert.match(await validator.pick(root), /^Recoverable from checkpoint/);
  const [seconds, peak, longest] = [
    (performance.now() - began) / 1000,
    await peakMebibytes(browser),
    await page.evaluate("longest"),
  ];
  t.diagnostic(
    `${MEBIBYTES} MiB and ${BLOBS} blobs: ${seconds.toFixed(1)} s, peak ${peak.toFixed(0)} MiB, longest task ${longest} ms`,
  );
  assert.ok(peak < 256, `${peak} MiB`);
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
