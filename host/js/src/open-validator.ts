#!/usr/bin/env node
/** Opens the validator in the default browser, and prints where it is. */

import { spawn } from "node:child_process";

const page = new URL("validator.html", import.meta.url).href;
console.log(page);
spawn(process.platform === "darwin" ? "open" : "xdg-open", [page], {
  detached: true,
  stdio: "ignore",
})
  .on("error", () => console.error("No browser could be started. Open that address in one."))
  .unref();
