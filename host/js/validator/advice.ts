/** A report in plain words: the verdict, and a command for each finding. */

import type { Finding, StoreHealth } from "../src/reports.js";
import { enginesVerdict } from "./engines.js";
import type { Report } from "./examine.js";
import { plural, size, visible } from "./text.js";
import type { Verdict } from "./verdict.js";

/** The words of a command. A `path` is named from the folder. */
export type Command = (string | { path: string })[];

export interface Remedy {
  text: string;
  command: Command;
}

function storeOf({ verify, handle }: Report, { object, kind }: Finding): StoreHealth | undefined {
  const holds = ({ directory }: StoreHealth) =>
    !directory || `${object}/`.startsWith(`${directory}/`);
  const isPasted = !!handle && object.includes(`-${handle.lineage}-`);
  const isLoose = kind === "conflict" || isPasted || /(^|\/)\.onceward(\/|$)/.test(object);
  return isLoose ? undefined : verify.stores.findLast(holds);
}

/** What may stop a job whose checkpoints are sound. */
function doubts({ verify, status }: Report): string[] {
  const unseen = `${plural(verify.streams_unchecked, "unfinished file")} could not be checked from here. Choose the folder that holds both the state and the output, or paste a handle. A pending file of which nothing is left, not even a receipt, stops the job.`;
  const prepared =
    "A sink has prepared checkpoints, so it must be opened with the number of the last one that its coordinator completed.";
  return [
    verify.streams_unchecked > 0 && unseen,
    status.sinks.some((sink) => sink.prepared.length) && prepared,
  ].filter((doubt) => doubt !== false);
}

export function storeVerdict(store: StoreHealth): Verdict {
  const { resumable, newest_sound: id, checkpoints } = store;
  if (!resumable && id) {
    const detail =
      "The latest checkpoint is damaged. A rollback goes back to this one, and says first what the job would repeat.";
    return { tone: "warn", title: `Recoverable from checkpoint ${id}, after a rollback`, detail };
  }
  if (!resumable) {
    return {
      tone: "bad",
      title: "Not recoverable: no checkpoint is sound",
      detail: "Put the damaged files back from a backup, or restore a savepoint.",
    };
  }
  if (!id)
    return {
      tone: "note",
      title: "No checkpoint has been saved",
      detail: "A job would start from the beginning.",
    };
  if (store.blocked) {
    return {
      tone: "warn",
      title: `Recoverable from checkpoint ${id}, once another file is out of the way`,
      detail: "The name of a file that the job has yet to publish is taken.",
    };
  }
  const damaged = checkpoints.filter((checkpoint) => !checkpoint.sound).length;
  const detail = damaged
    ? `The job can go on as it is, though ${plural(damaged, "older checkpoint")} cannot be used.`
    : "The job can go on as it is.";
  return { tone: "good", title: `Recoverable from checkpoint ${id}`, detail };
}

/** Where there are checkpoints both of an engine's and of our own, the worse verdict counts. */
export function verdict(report: Report): Verdict {
  const engines = enginesVerdict(report);
  const findings = report.verify.findings.filter((finding) => !finding.impact);
  const ours = ownVerdict({ ...report, verify: { ...report.verify, findings } });
  const isOursWorse = ours.tone === "bad" || (ours.tone === "warn" && engines?.tone !== "bad");
  return !engines || isOursWorse ? ours : engines;
}

function ownVerdict(report: Report): Verdict {
  const { verify, handle, files } = report;
  if (!files) {
    return handle
      ? {
          tone: "good",
          title: "The handle is sound",
          detail: "To check the bytes that it covers, choose the folder that holds them.",
        }
      : {
          tone: "note",
          title: "This folder is empty",
          detail: "Choose the folder that the job writes to, or that holds its checkpoints.",
        };
  }
  if (verify.findings.some((finding) => finding.code === "later-version")) {
    return {
      tone: "warn",
      title: "Written by a later version of onceward",
      detail:
        "This page cannot read that format, which is no sign of damage. Use the validator of a newer release.",
    };
  }
  if (verify.findings.some((finding) => finding.kind === "refused")) {
    return {
      tone: "warn",
      title: "Some files could not be read",
      detail:
        "So there is no verdict. If a job is still writing, stop it or check a copy, and choose the folder again.",
    };
  }
  if (verify.findings.length && verify.findings.every((finding) => finding.kind === "conflict")) {
    return {
      tone: "warn",
      title: "Recoverable, once another file is out of the way",
      detail: "Nothing is damaged, but the name of a file that is yet to be published is taken.",
    };
  }
  const stores = verify.stores.map(storeVerdict);
  const isLoose = (finding: Finding) => finding.kind !== "conflict" && !storeOf(report, finding);
  const loose = verify.findings.filter(isLoose).length;
  const worst = (["bad", "warn"] as const)
    .map((tone) => stores.find((each) => each.tone === tone))
    .find(Boolean);
  const checked = `${size(verify.sound_bytes)} proved sound.`;
  const unchecked = verify.streams_unchecked
    ? ` ${plural(verify.streams_unchecked, "stream")} could not be checked from here: paste a handle to check its bytes.`
    : "";
  if (worst && stores.length === 1 && !loose) return worst;
  if (worst || loose) {
    const stuck = stores.filter((each) => each.tone === "bad" || each.tone === "warn").length;
    const parts = [
      stuck && plural(stuck, "checkpoint store"),
      loose && plural(loose, "unfinished file"),
    ].filter(Boolean);
    return {
      tone: loose ? "bad" : (worst?.tone ?? "bad"),
      title: `${parts.join(" and ")} cannot be resumed as ${stuck + loose > 1 ? "they are" : "it is"}`,
      detail: "Each finding below has its next step.",
    };
  }
  const [only] = stores;
  if (only && doubts(report).length) {
    return {
      tone: "warn",
      title: "No damage found, but the job may not start as it is",
      detail: doubts(report).join(" "),
    };
  }
  if (only && stores.length === 1)
    return { ...only, detail: `${only.detail} ${checked}${unchecked}` };
  if (only || verify.streams_checked)
    return { tone: "good", title: "Recoverable: nothing is damaged", detail: checked + unchecked };
  if (unchecked)
    return {
      tone: "note",
      title: "Unfinished files, with no record to check them by",
      detail: unchecked.trim(),
    };
  return {
    tone: "note",
    title: "Nothing of onceward's is here",
    detail: `Among its ${plural(files, "file")} there is no checkpoint, of Flink's or SeaTunnel's either, and no unfinished file. Published files carry nothing to check. Unfinished ones are staged in a folder named .onceward: choose the one above it, in a browser that includes hidden files.`,
  };
}

/** No command here changes anything before it has been looked at. */
export function remedy(report: Report, finding: Finding): Remedy {
  const store = storeOf(report, finding);
  if (finding.kind !== "damaged" || finding.impact)
    return {
      text: `Next: ${visible(finding.remedy)}. Then check again:`,
      command: ["verify", { path: "" }],
    };
  if (!store) {
    const lineage = /\/[0-9a-f]{16}-([0-9a-f]{16})-[^/]*$/.exec(finding.object)?.[1];
    const path = finding.object.replace(/(^|\/)\.onceward(\/.*|$)/, "");
    if (!lineage || path === finding.object) {
      const text =
        "Put the file back from a backup, or resume from an older handle. Then check again:";
      return { text, command: ["verify", { path: "" }] };
    }
    const text =
      "Put the file back from a backup, or resume from an older handle. To give this one stream up and write it again, run this, then again without --dry-run:";
    return {
      text,
      command: ["gc", { path }, "--lineage", lineage, "--older-than", "0s", "--dry-run"],
    };
  }
  const [path, id] = [store.directory, store.newest_sound];
  if (report.status.stores.some((each) => each.directory === path && each.savepoint)) {
    const text =
      "Put the file back from a backup, or make another savepoint, with its job's store for STORE:";
    return { text, command: ["checkpoint", "savepoint", "STORE", "NEW-DIRECTORY"] };
  }
  if (store.resumable) {
    return {
      text: "The latest checkpoint does not need this file, and later saves retire those that do. To see which are retained:",
      command: ["checkpoint", "list", { path }],
    };
  }
  return id
    ? {
        text: `Put the file back from a backup, or go back to checkpoint ${id}. This shows what the job would repeat, and how to go back:`,
        command: ["checkpoint", "rollback", { path }, "--id", id, "--dry-run"],
      }
    : {
        text: "Put the file back from a backup, or restore a savepoint, with its location for SAVEPOINT:",
        command: ["checkpoint", "restore", "SAVEPOINT", { path }],
      };
}
