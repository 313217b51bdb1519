/** The checkpoints of Flink and SeaTunnel, as the page shows them. */

import type { GcReport, Impact, JobHealth, Outlook, SnapshotHealth } from "../src/reports.js";
import { element, list, marked, name, type Child } from "./dom.js";
import type { Report } from "./examine.js";
import { age, number, plural, size, visible } from "./text.js";
import type { Tone, Verdict } from "./verdict.js";

const OUTLOOKS: Record<Outlook, [Tone, string]> = {
  restores: ["good", "Will restore"],
  unproven: ["warn", "Nothing is wrong, but not all could be checked"],
  leaked: ["note", "Leaked"],
  loses: ["bad", "Will restore, and lose or repeat data in silence"],
  superseded: ["note", "Superseded, and not damaged"],
  unsupported: ["warn", "Cannot be read here"],
  unfinished: ["note", "Unfinished"],
  fails: ["bad", "Will not restore"],
};

const ENGINES = { flink: "Flink", seatunnel: "SeaTunnel" };
const SEVERITY: Tone[] = ["good", "note", "warn", "bad"];

/** The folder itself has no name in a report. */
function ownName({ folder }: Report, object: string): string {
  return object.split("/").at(-1) || folder;
}

function jobVerdict(report: Report, job: JobHealth): Verdict {
  const whole = job.snapshots.filter(({ outlook }) => outlook !== "unfinished");
  // SeaTunnel may pick an older file, and then that one counts.
  const picked = job.engine === "seatunnel" && whole.find(({ outlook }) => outlook === "loses");
  const newest = picked || whole[0];
  if (!newest) {
    const detail = "No checkpoint or savepoint here is whole.";
    return { tone: "note", title: "There is nothing to restore from", detail };
  }

  const [tone, words] = OUTLOOKS[newest.outlook];
  const title = `${visible(ownName(report, newest.object))}: ${words.toLowerCase()}`;
  const sound = job.newest_sound === null ? null : visible(ownName(report, job.newest_sound));
  if (newest.outlook === "unproven") {
    const detail =
      "Choose a folder that holds the sink's output too, or run onceward verify where the job runs.";
    return { tone, title, detail };
  }
  if (newest.outlook === "restores") {
    return { tone, title, detail: `All that ${ENGINES[job.engine]} needs for it is there.` };
  }
  const detail = sound ? `The newest sound one is ${sound}.` : "None here is known to be sound.";
  return { tone, title, detail };
}

/** That of the job which is worst off. */
export function enginesVerdict(report: Report): Verdict | undefined {
  const { jobs, findings } = report.verify;
  const verdicts = jobs.map((job) => jobVerdict(report, job));
  const [worst] = verdicts.sort((a, b) => SEVERITY.indexOf(b.tone) - SEVERITY.indexOf(a.tone));
  if (!worst) return undefined;

  const count = findings.filter((finding) => finding.impact).length;
  const others =
    jobs.length > 1 ? ` Of ${number(jobs.length)} groups of snapshots, none is worse off.` : "";
  const below = count ? ` See ${plural(count, "finding")} below.` : "";
  const isUnderstated = count > 0 && (worst.tone === "good" || worst.tone === "note");
  return {
    ...worst,
    tone: isUnderstated ? "warn" : worst.tone,
    detail: worst.detail + others + below,
  };
}

export function showImpact(report: Report, impact: Impact): Child[] {
  const snapshots = impact.snapshots.map((object) => ownName(report, object));
  const row = (term: string, value: string | null) =>
    value === null ? [] : [element("dt", term), element("dd", name(value))];
  return [
    element(
      "dl",
      ...row("Operator", impact.operator),
      ...row("Holds for", snapshots.join(", ")),
      ...row("The job's log", impact.engine_says),
    ),
  ];
}

function showSnapshot(report: Report, job: JobHealth, snapshot: SnapshotHealth): Child[] {
  const { object, outlook, state_files, sink_files, findings, notes } = snapshot;
  const counts = `${plural(findings, "finding")} in ${plural(state_files, "state file")} and ${plural(sink_files, "sink file")}`;
  return [
    element(
      "h3",
      name(ownName(report, object)),
      " ",
      marked(...OUTLOOKS[outlook]),
      object === job.newest_sound && " · newest sound",
    ),
    job.engine === "flink" && outlook !== "unfinished" && element("small", counts),
    ...notes.map((note) => element("small", visible(note.charAt(0).toUpperCase() + note.slice(1)))),
  ];
}

export function showJob(report: Report, job: JobHealth): HTMLElement {
  const pipeline = job.pipeline === null ? "" : `, pipeline ${job.pipeline},`;
  return element(
    "section.job",
    element(
      "h2",
      `${ENGINES[job.engine]}'s snapshots${pipeline} in `,
      name(job.directory || report.folder),
    ),
    list(job.snapshots, (snapshot) => showSnapshot(report, job, snapshot)),
    element("small", job.blind_spots),
  );
}

export function showUnreferenced(gc: GcReport): HTMLElement {
  const entries = gc.objects.filter((entry) => entry.verdict === "unreferenced");
  const total = `${plural(gc.unreferenced_files, "file")}, of ${size(gc.unreferenced_bytes)}`;
  const section = element(
    "section",
    element("h2", "Files that no snapshot here refers to"),
    element("p", `${total}. That does not prove them dead, so onceward deletes none for it.`),
    list(entries, ({ object, bytes, modified_ms, reason }) => [
      name(object),
      element(
        "small",
        size(bytes),
        modified_ms !== undefined && `, ${age(Date.now() - modified_ms)} old`,
        `: ${visible(reason)}`,
      ),
    ]),
  );
  return Object.assign(section, { id: "unreferenced" });
}
