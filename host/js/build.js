// Builds dist/: the transpiled component, the package, and the validator as one page.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
const run = (tool, ...args) =>
  execFileSync(`node_modules/.bin/${tool}`, args, { stdio: "inherit" });
for (const stale of ["dist", "src/generated"]) fs.rmSync(stale, { recursive: true, force: true });

const flags = "--quiet --name onceward --instantiation sync --no-wasi-shim --no-nodejs-compat";
run(
  "jco",
  "transpile",
  "../rust/component/onceward.wasm",
  "--out-dir",
  "src/generated",
  ...flags.split(" "),
);
// The bindings copy each list out of the component. A file's bytes are only lent, which is faster.
const bindings = fs.readFileSync("src/generated/onceward.js", "utf8");
const copy =
  /new Uint8Array\(memory0\.buffer\.slice\((\w+), \1 \+ (\w+) \* 1\)\)(?=;\n.*\[method\]file\.write)/g;
if (!copy.test(bindings)) throw new Error("jco's binding of file.write has changed");
fs.writeFileSync(
  "src/generated/onceward.js",
  bindings.replace(copy, "new Uint8Array(memory0.buffer, $1, $2)"),
);
// As text in a module, they load the same way in Node, through any bundler, and from a file.
const cores = fs.readdirSync("src/generated").filter((name) => name.endsWith(".wasm"));
const modules = Object.fromEntries(
  cores.map((name) => [name, fs.readFileSync(`src/generated/${name}`, "base64")]),
);
fs.writeFileSync(
  "src/generated/modules.ts",
  `export default ${JSON.stringify(modules)} as Record<string, string>;\n`,
);

run("tsc");
buildSync({
  entryPoints: ["src/generated/onceward.js"],
  outdir: "dist/generated",
  minify: true,
  format: "esm",
});
fs.chmodSync("dist/open-validator.js", 0o755);

const { buildPage } = await import("./validator/build.js");
fs.writeFileSync("dist/validator.html", await buildPage());
