// Puts the validator into one file, under a policy that allows its own code and nothing else.

import { createHash } from "node:crypto";
import fs from "node:fs";
import { buildSync } from "esbuild";
import { makeSamples } from "./samples.js";

function bundle(entry, define = {}) {
  const built = buildSync({
    entryPoints: [entry],
    bundle: true,
    minify: true,
    write: false,
    define,
    logLevel: "error",
  });
  return built.outputFiles[0].text;
}

const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

export async function buildPage() {
  const style = bundle("validator/style.css");
  const script = bundle("validator/main.ts", {
    WORKER: JSON.stringify(bundle("dist/worker/browser.js")),
    SAMPLES: JSON.stringify(await makeSamples()),
  });
  const policy = `default-src 'none'; script-src ${hash(script)} 'wasm-unsafe-eval'; style-src ${hash(style)}; worker-src blob:; img-src data:; base-uri 'none'; form-action 'none'`;
  const parts = {
    policy: `<meta http-equiv="Content-Security-Policy" content="${policy}" />`,
    style: `<style>${style}</style>`,
    script: `<script>${script}</script>`,
  };
  return fs
    .readFileSync("validator/page.html", "utf8")
    .replace(/<!-- (policy|style|script) -->/g, (_, name) => parts[name]);
}
