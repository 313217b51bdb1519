/** The page's inputs, and the one check that runs at a time. */

import { OncewardError } from "../src/errors.js";
import { examine } from "./examine.js";
import { dropped, picked, type Folder } from "./folders.js";
import { fromBase64, parseHandle, plural, size, visible } from "./text.js";
import type { Verdict } from "./verdict.js";
import { showReport, showVerdict } from "./view.js";

/** Each sample's files in Base64, which the build puts in. */
declare const SAMPLES: Record<string, [string, string][]>;

const byId = <T = HTMLElement>(id: string) => document.getElementById(id) as T;
const [working, stage, result] = [byId("working"), byId("stage"), byId("result")];
const progress = byId<HTMLProgressElement>("progress");
const [picker, pasted] = [byId<HTMLInputElement>("folder"), byId<HTMLTextAreaElement>("handle")];
const otherPicker = byId<HTMLInputElement>("other-folder");

const TITLES: Record<string, string> = {
  "handle-cut": "The handle is cut short",
  "handle-corrupt": "The handle is damaged",
  "handle-foreign": "This is not a handle",
  "later-version": "Written by a later version of onceward",
};

let running: AbortController | undefined;
/** One folder, or a sink's output and its state. */
let chosen: Folder[] = [];

function choose(folders: Folder[]): void {
  chosen = folders;
  byId("chosen").hidden = folders.every((folder) => folder.isSample);
}

function show(sections: HTMLElement[]): void {
  running?.abort();
  working.hidden = true;
  result.replaceChildren(...sections);
  result.querySelector<HTMLElement>("#verdict h2")?.focus();
}

function say(tone: Verdict["tone"], title: string, detail: string): void {
  show([showVerdict({ tone, title, detail })]);
}

/** Starts a check, and ends the one before. `get` gives undefined if there is no folder to check. */
async function check(
  get: (signal: AbortSignal) => Folder[] | Promise<Folder[] | undefined>,
  handle?: Uint8Array,
): Promise<void> {
  running?.abort();
  const { signal } = (running = new AbortController());
  result.replaceChildren();
  [working.hidden, stage.textContent] = [false, "Listing the files…"];
  progress.removeAttribute("value");
  byId("cancel").focus();
  try {
    const folders = await get(signal);
    signal.throwIfAborted();
    if (!folders)
      return say(
        "note",
        "Drop one folder",
        "A file alone cannot be checked. Drop the folder that holds it.",
      );
    choose(folders);
    let read = 0;
    progress.max = Math.max(1, await totalSize(folders, signal));
    const report = await examine(folders, handle, signal, (bytes) => {
      progress.value = read += bytes;
      stage.textContent = `Checking: ${size(read)} read, of ${size(progress.max)} in the folder`;
    });
    if (!signal.aborted) show(showReport(report));
  } catch (error) {
    if (signal.aborted) return;
    const title = error instanceof OncewardError ? TITLES[error.code] : undefined;
    const words = visible(error instanceof Error ? error.message : String(error));
    say(
      title ? "bad" : "warn",
      title ?? "The check could not be made",
      `${words.charAt(0).toUpperCase()}${words.slice(1)}`,
    );
  }
}

/** A file's size may cost a call to the system, so the page gets a turn now and then. */
async function totalSize(folders: Folder[], signal: AbortSignal): Promise<number> {
  let [total, turn] = [0, performance.now()];
  for (const [, file] of folders.flatMap((folder) => folder.files)) {
    total += file.size;
    if (performance.now() - turn < 20) continue;
    await new Promise((resolve) => setTimeout(resolve));
    signal.throwIfAborted();
    turn = performance.now();
  }
  return total;
}

/** The handle in its box counts for each check, whether it was pasted before or after the folder was chosen. */
function checkWithHandle(get: Parameters<typeof check>[0], isRequired = false): void {
  if (!isRequired && !pasted.value.trim()) return void check(get);
  const handle = parseHandle(pasted.value);
  if (handle) return void check(get, handle);
  const detail = "Paste all of it, in hex, or empty the box. It starts with 4f574844.";
  say("bad", "This is not a handle", detail);
}

function takeFrom(input: HTMLInputElement): Folder[] {
  const folders = input.files ? [picked(input.files)] : [];
  // So that the same folder can be chosen again, after a repair.
  input.value = "";
  return folders;
}

byId("pick").addEventListener("click", () => picker.click());
picker.addEventListener("change", () => {
  choose(takeFrom(picker));
  checkWithHandle(() => chosen);
});
byId("add").addEventListener("click", () => otherPicker.click());
otherPicker.addEventListener("change", () => {
  choose([...chosen.slice(0, 1), ...takeFrom(otherPicker)]);
  checkWithHandle(() => chosen);
});
byId("clear").addEventListener("click", () => {
  choose([]);
  show([]);
  byId("pick").focus();
});
// Some browsers report an empty folder so.
picker.addEventListener("cancel", () => {
  if (working.hidden && !result.hasChildNodes())
    say("note", "No files were chosen", "If you chose a folder, it is empty.");
});

for (const sample of document.querySelectorAll<HTMLElement>("[data-sample]")) {
  const name = sample.dataset.sample ?? "";
  const files = () =>
    (SAMPLES[name] ?? []).map(([own, digits]): [string, File] => [
      own,
      new File([fromBase64(digits)], own),
    ]);
  sample.addEventListener(
    "click",
    () => void check(() => [{ name: `${name}-sample`, files: files(), isSample: true }]),
  );
}

byId("paste").addEventListener("submit", (event) => {
  event.preventDefault();
  checkWithHandle(() => chosen.filter((folder) => !folder.isSample), true);
});

byId("cancel").addEventListener("click", () =>
  say("note", "Cancelled", "Nothing was changed, and there is no verdict."),
);

const dragging = (isOver: boolean) => document.body.classList.toggle("dragging", isOver);
addEventListener("dragleave", () => dragging(false));
addEventListener("dragover", (event) => {
  if (dragging(!!event.dataTransfer?.types.includes("Files"))) event.preventDefault();
});
addEventListener("drop", (event) => {
  dragging(false);
  const transfer = event.dataTransfer;
  if (!transfer?.types.includes("Files")) return;
  event.preventDefault();
  checkWithHandle(async (signal) => {
    const folder = await dropped(transfer.items, (count) => {
      signal.throwIfAborted();
      stage.textContent = `Listing: ${plural(count, "file")}`;
    });
    return folder && [folder];
  });
});
