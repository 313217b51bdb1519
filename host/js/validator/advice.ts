/** A report's verdict, in plain words. */

import type { Finding, StoreHealth } from "../src/reports.js";
import { enginesVerdict } from "./engines.js";
import type { Report } from "./examine.js";
import { plural, size } from "./text.js";
import type { Verdict } from "./verdict.js";

export function storeOf(
  { verify, handle }: Report,
  { object, kind }: Finding,
): StoreHealth | undefined {
  const holds = ({ directory }: StoreHealth) =>
    !directory || `${object}/`.startsWith(`${directory}/`);
  const isPasted = !!handle && object.includes(`-${handle.lineage}-`);
  const isLoose = kind === "conflict" || isPasted || /(^|\/)\.onceward(\/|$)/.test(object);
  if (isLoose) return undefined;
  const stagesIt = ({ output }: StoreHealth) =>
    output !== null && object.startsWith(`${output && `${output}/`}.onceward-staging-`);
  const apart = verify.stores.filter(stagesIt);
  return apart.find((store) => !store.resumable) ?? apart[0] ?? verify.stores.findLast(holds);
}

export function lacksOutput({ apart, output }: StoreHealth): boolean {
  return apart && output === null;
}

export function isOfStrayHandle({ handle }: Report, { code, object }: Finding): boolean {
  return code === "not-found" && object === handle?.target;
}

/** What may stop a job whose checkpoints are sound. */
function doubts({ verify, status }: Report): string[] {
  const unseen = `${plural(verify.streams_unchecked, "unfinished file")} could not be checked from here. Choose the folder that the job names its files from, or paste a handle. A pending file of which nothing is left, not even a receipt, stops the job.`;
  const prepared =
    "A sink has prepared checkpoints, so it must be opened with the number of the last one that its coordinator completed.";
  return [
    verify.streams_unchecked > 0 && unseen,
    status.sinks.some((sink) => sink.prepared.length) && prepared,
  ].filter((doubt) => doubt !== false);
}

export function storeVerdict(store: StoreHealth): Verdict {
  const { resumable, newest_sound: id, checkpoints } = store;
  if (store.savepoint) {
    return resumable
      ? { tone: "good", title: "The savepoint is sound", detail: "It can be restored." }
      : {
          tone: "bad",
          title: "The savepoint is damaged",
          detail: "It cannot be restored as it is. The job that it was made from is not affected.",
        };
  }
  if (!resumable && store.sink !== null) {
    return {
      tone: "bad",
      title: "Not recoverable without a repair",
      detail:
        "A repair ships the records of a damaged file again, if their source is still there. Otherwise it says what each way out would lose or repeat.",
    };
  }
  if (!resumable && id) {
    const detail =
      "The latest checkpoint is damaged. A repair mends it if it can, and else goes back to this one.";
    return { tone: "warn", title: `Recoverable from checkpoint ${id}, after a rollback`, detail };
  }
  if (!resumable) {
    return {
      tone: "bad",
      title: "Not recoverable: no checkpoint is sound",
      detail: "Put the damaged files back from a backup. Without one, the job must start again.",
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

/** For a sink whose state and output are not both here. */
function halfVerdict({ verify }: Report): Verdict | undefined {
  if (verify.stores.some(lacksOutput)) {
    return {
      tone: "note",
      title: "A sink's state is sound, and its output is elsewhere",
      detail: "To check its open files, add the folder that it writes to.",
    };
  }
  if (verify.stateless.some((output) => output.apart)) {
    return {
      tone: "note",
      title: "A sink writes here, and keeps its state elsewhere",
      detail:
        "To check it, add the folder of its state. If that is lost, nothing needs its folder .onceward-staging-… any more.",
    };
  }
  if (verify.stateless.length) {
    return {
      tone: "warn",
      title: "A sink's files are here, and its state is not",
      detail:
        "If it keeps its state elsewhere, add that folder. If this is a copy, it may lack hidden files. Otherwise the state is lost, and the sink will not start.",
    };
  }
  return undefined;
}

/** Where there are checkpoints both of an engine's and of our own, the worse verdict counts. */
export function verdict(report: Report): Verdict {
  const engines = enginesVerdict(report);
  const all = report.verify.findings;
  if (all.length && all.every((finding) => isOfStrayHandle(report, finding))) {
    return {
      tone: "warn",
      title: "The handle's bytes are not in this folder",
      detail:
        "It is of another folder, or its stream has been deleted. Nothing here is damaged. Choose its own folder, or empty the handle's box.",
    };
  }
  const findings = all.filter((finding) => !finding.impact && !isOfStrayHandle(report, finding));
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
  const half = halfVerdict(report);
  if (half) return half;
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
