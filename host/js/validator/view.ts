/** A report, as the page shows it. */

import type {
  ByteRange,
  Finding,
  HandleSummary,
  StoreHealth,
  StreamHealth,
} from "../src/reports.js";
import { storeVerdict, verdict } from "./advice.js";
import { Commands } from "./commands.js";
import {
  button,
  element,
  list,
  marked,
  name,
  paged,
  table,
  withWholeFlags,
  type Child,
} from "./dom.js";
import { showImpact, showJob, showUnreferenced } from "./engines.js";
import type { Report } from "./examine.js";
import { forLostState, remedies, type Offer } from "./remedies.js";
import { number, plural, size, visible } from "./text.js";
import type { Verdict } from "./verdict.js";

const STATES = { verified: "Verified", damaged: "Damaged", missing: "Missing", ignored: "Ignored" };
/** Beyond these, a blob's checkpoints are counted, not given a column each. */
const COLUMNS = 6;

export function showVerdict({ tone, title, detail }: Verdict, ...more: Child[]): HTMLElement {
  const heading = Object.assign(element("h2", marked(tone), title), { tabIndex: -1 });
  return Object.assign(element(`section.${tone}`, heading, element("p", detail), ...more), {
    id: "verdict",
  });
}

function showOffer(commands: Commands, { text, command }: Offer): Child[] {
  return [element("p", ...withWholeFlags(text)), command && commands.show(command)];
}

function showFinding(report: Report, commands: Commands, finding: Finding): Child[] {
  const message = visible(finding.message.charAt(0).toUpperCase() + finding.message.slice(1));
  return [
    element("h3", marked("bad"), message),
    element("small", name(finding.object), ` · ${finding.code}`),
    ...(finding.impact ? showImpact(report, finding.impact) : []),
    ...remedies(report, finding).flatMap((offer) => showOffer(commands, offer)),
  ];
}

function kindOf({ savepoint, sink }: StoreHealth): string {
  if (savepoint) return "The savepoint";
  return sink ? `Checkpoints of the sink ${visible(sink)}` : "Checkpoints";
}

function showStore({ status, folder }: Report, store: StoreHealth, isAlone: boolean): HTMLElement {
  const summaries = new Map(
    status.stores
      .find((each) => each.directory === store.directory)
      ?.checkpoints.map((each) => [each.id, each]),
  );
  const timeline = element("ol.timeline");
  const showCheckpoint = ({ id, sound }: StoreHealth["checkpoints"][number]) => {
    const summary = summaries.get(id);
    const contents =
      summary &&
      `${plural(summary.blobs, "blob")}, ${plural(summary.streams + summary.files, "file")}`;
    const saved =
      summary?.saved_ms &&
      new Date(summary.saved_ms).toLocaleString(undefined, {
        dateStyle: "medium",
        timeStyle: "medium",
      });
    const state = marked(
      sound ? "good" : "bad",
      !sound ? "Damaged" : id === store.newest_sound ? "Newest sound" : "Sound",
    );
    return element(
      sound ? "li.good" : "li.bad",
      element("strong", id),
      state,
      element("small", contents ?? "Cannot be read"),
      !!saved && element("small", saved),
    );
  };
  const recent = store.checkpoints.slice(-12);
  const older = store.checkpoints.slice(0, -12).reverse();
  timeline.append(...recent.map(showCheckpoint));
  // A newest manifest that cannot be read names no checkpoint.
  if (!store.resumable && (recent.at(-1)?.sound ?? true)) {
    timeline.append(
      element("li.bad", element("strong", "Newest"), marked("bad", "Cannot be read")),
    );
  }
  const earlier = element("ol.timeline");
  const ids = recent.slice(-COLUMNS).map((checkpoint) => checkpoint.id);
  const blobs = store.blobs.toSorted(
    (a, b) => Number(a.sound) - Number(b.sound) || b.checkpoints.length - a.checkpoints.length,
  );
  const shared = blobs.filter((blob) => blob.checkpoints.length > 1).length;
  const { tone, title } = storeVerdict(store);
  return element(
    "section",
    element("h2", kindOf(store), " in ", name(store.directory || folder)),
    !isAlone && element("p", marked(tone, title)),
    timeline,
    older.length > 0 &&
      element(
        "details",
        element("summary", `${number(older.length)} older, newest first`),
        earlier,
        paged(earlier, older, showCheckpoint, 60),
      ),
    blobs.length > 0 &&
      table(
        `${plural(blobs.length, "blob")}, ${number(shared)} shared`,
        ["Blob", "State", "Size", ...ids, "Used by"],
        blobs,
        (blob) => [
          name(blob.name ?? blob.object),
          blob.sound ? marked("good", "Sound") : marked("bad", "Damaged"),
          size(blob.bytes),
          ...ids.map((id) => (blob.checkpoints.includes(id) ? "●" : "–")),
          number(blob.checkpoints.length),
        ],
      ),
  );
}

function isPublished({ handle, sound, ranges }: StreamHealth): boolean {
  return sound && handle.length > 0 && ranges.length === 0;
}

function showStream({ handle, checkpoint, sound, ranges }: StreamHealth): Child[] {
  const describe = ({ state, start, end }: ByteRange) =>
    `${STATES[state]}: bytes ${number(start)} to ${number(end)}`;
  const bar = element("div.bar");
  for (const range of ranges.slice(0, 64)) {
    const part = Object.assign(element(`span.${range.state}`), { title: describe(range) });
    part.style.flex = `${range.end - range.start} 1 0`;
    bar.append(part);
  }
  [bar.role, bar.ariaLabel] = ["img", ranges.slice(0, 64).map(describe).join(". ")];
  const legend = Object.entries(STATES).map(([state, label]) => {
    const bytes = ranges.reduce(
      (sum, range) => sum + (range.state === state ? range.end - range.start : 0),
      0,
    );
    const why = state === "ignored" ? ", written after its handle" : "";
    return (
      bytes > 0 && element("li", element(`span.swatch.${state}`), `${label} ${size(bytes)}${why}`)
    );
  });
  const empty = sound ? "It holds no bytes yet." : "Its bytes cannot be checked.";
  return [
    element(
      "h3",
      name(handle.target),
      " ",
      sound ? marked("good", "Sound") : marked("bad", "Damaged"),
    ),
    element(
      "small",
      `${size(handle.length)} ${handle.sealed ? "sealed" : "persisted"}${checkpoint ? `, as of checkpoint ${checkpoint}` : ""}`,
    ),
    element("small", "Staged in ", name(handle.staging)),
    ranges.length ? bar : element("p", empty),
    ranges.length > 64 &&
      element(
        "small",
        `The bar has the first 64 of ${number(ranges.length)} ranges, and the report has all.`,
      ),
    element("ul.legend", ...legend),
  ];
}

function showHandle(handle: HandleSummary): HTMLElement {
  const fields: [string, Child][] = [
    ["Target", name(handle.target)],
    [
      "Durable",
      `${plural(handle.length, "byte")}, CRC-32 ${handle.crc32.toString(16).padStart(8, "0")}`,
    ],
    ["State", handle.sealed ? "Sealed: it only waits to be committed" : "Open: it can be resumed"],
    ["Staged in", name(handle.staging)],
    ["Written to", handle.layout === "segments" ? "A disk" : "An object store"],
  ];
  return element(
    "section",
    element("h2", "The handle"),
    element(
      "dl",
      ...fields.flatMap(([term, value]) => [element("dt", term), element("dd", value)]),
    ),
  );
}

function showCleanup({ gc, location, state }: Report, commands: Commands): HTMLElement {
  const dead = gc.objects.filter((entry) => entry.verdict === "dead");
  const live = gc.objects.filter((entry) => entry.verdict === "live").length;
  const foreign = gc.objects.filter((entry) => entry.verdict === "foreign");
  const folders = state === undefined ? [location] : [location, state];
  const hasDead = (folder: string) =>
    dead.some((entry) => !folder || entry.object.startsWith(`${folder}/`));
  const plan = dead.length
    ? `Cleanup would delete ${plural(dead.length, "file")}, and free ${size(gc.dead_bytes)}.`
    : "Cleanup would delete nothing.";
  const kept = ` It keeps ${number(live)} that may be needed.`;
  return element(
    "section",
    element("h2", "Cleanup"),
    element(
      "p",
      plan,
      kept,
      gc.failures.length > 0 && " It holds back wherever it cannot read what is needed.",
    ),
    dead.length > 0 &&
      list(dead, (entry) => [
        name(entry.object),
        element("small", `${size(entry.bytes)}, because ${entry.reason}`),
      ]),
    ...folders.filter(hasDead).map((folder) => commands.show((at) => `onceward gc ${at(folder)}`)),
    foreign.length > 0 &&
      element(
        "h3",
        `It never touches ${plural(foreign.length, "file")} that onceward did not write`,
      ),
    foreign.length > 0 && list(foreign, (entry) => [name(entry.object)]),
  );
}

function download(report: Report): void {
  const url = URL.createObjectURL(
    new Blob([JSON.stringify(report, null, 2)], { type: "application/json" }),
  );
  Object.assign(document.createElement("a"), {
    href: url,
    download: "onceward-report.json",
  }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function showReport(report: Report): HTMLElement[] {
  const { findings, jobs, stores } = report.verify;
  const streams = report.verify.streams.filter((stream) => !isPublished(stream));
  const lost = report.verify.stateless.filter((output) => !output.apart);
  const commands = new Commands(report);
  const hasCommands =
    findings.length + lost.length > 0 ||
    report.gc.objects.some((entry) => entry.verdict === "dead");
  const state =
    report.stateFolder === undefined ? [] : [" with the state in ", name(report.stateFolder)];
  const source =
    report.files > 0 &&
    element("small", name(report.folder), ...state, ` · ${plural(report.files, "file")}`);
  const sections = [
    showVerdict(
      verdict(report),
      source,
      button("Download the report", () => download(report)),
    ),
    report.handle && showHandle(report.handle),
    findings.length > 0 &&
      Object.assign(
        element(
          "section",
          element("h2", plural(findings.length, "finding")),
          list(findings, (finding) => showFinding(report, commands, finding)),
        ),
        { id: "findings" },
      ),
    lost.length > 0 &&
      element(
        "section",
        element("h2", "Sinks with no state"),
        list(lost, (output) => showOffer(commands, forLostState(report, output))),
      ),
    hasCommands && element("section", ...commands.fields()),
  ];
  const many = element("div.stack");
  const worstFirst = stores.toSorted((a, b) => Number(a.resumable) - Number(b.resumable));
  const manyJobs = element("div.stack");
  sections.push(
    jobs.length > 0 &&
      element(
        "div.stack",
        manyJobs,
        paged(manyJobs, jobs, (job) => showJob(report, job)),
      ),
    report.gc.unreferenced_files > 0 && showUnreferenced(report.gc),
    stores.length > 0 &&
      element(
        "div.stack",
        many,
        paged(many, worstFirst, (store) => showStore(report, store, stores.length === 1)),
      ),
    streams.length > 0 &&
      element(
        "section",
        element("h2", "Unfinished files"),
        list(
          streams.toSorted((a, b) => Number(a.sound) - Number(b.sound)),
          showStream,
        ),
      ),
    report.gc.objects.some((entry) => entry.verdict !== "unreferenced") &&
      showCleanup(report, commands),
  );
  return sections.filter((section) => !!section);
}
