/** What to do about a finding. Each command can be pasted as it is. */

import type { Finding, Stateless, StoreHealth } from "../src/reports.js";
import { isOfStrayHandle, lacksOutput, storeOf } from "./advice.js";
import type { Command, Locate } from "./commands.js";
import type { Report } from "./examine.js";
import { quote, visible } from "./text.js";

export interface Offer {
  text: string;
  command?: Command;
}

/** The arguments for what the page has checked. */
function checked({ location, state }: Report, at: Locate): string {
  return state === undefined ? at(location) : `${at(location)} --state ${at(state)}`;
}

function repair(report: Report, text: string): Offer {
  return { text, command: (at) => `onceward repair ${checked(report, at)} --yes` };
}

function moveAway(object: string): Command {
  return (at) => {
    const program = /^'?s3:\/\//.test(at(object)) ? "aws s3 mv" : "mv -n";
    return `${program} ${at(object)} ${at(`${object}.moved`)}`;
  };
}

function forStream(report: Report, { object }: Finding): Offer[] {
  const restore = "Put the file back from a backup, or resume from an older handle.";
  const lineage = /\/[0-9a-f]{16}-([0-9a-f]{16})-[^/]*$/.exec(object)?.[1];
  const path = object.replace(/(^|\/)\.onceward(\/.*|$)/, "");
  if (!lineage || path === object) return [{ text: restore }];

  const offers: Offer[] = [
    {
      text: `${restore} To delete this one stream, and write it again:`,
      command: (at) => `onceward gc ${at(path)} --lineage ${lineage} --older-than 0s`,
    },
  ];
  const hasRecord = report.status.streams.some((each) => each.lineage === lineage && each.target);
  if (hasRecord || object.endsWith(".resume"))
    offers.push(repair(report, "Or, to set aside only what is damaged:"));
  return offers;
}

function forStore(report: Report, store: StoreHealth): Offer[] {
  if (store.savepoint) {
    const text =
      "Nothing can mend a savepoint. Put the file back from a copy, or make a new savepoint from its job.";
    return [{ text }];
  }
  if (lacksOutput(store))
    return [{ text: "Add the folder that this sink writes to, since a repair needs both." }];
  if (store.resumable) {
    const text =
      "The latest checkpoint does not need this file. Later saves retire those that do. To drop them now, with the job stopped:";
    return [repair(report, text)];
  }

  const where = store.sink === null ? "" : " Run it where the sink's source is.";
  const offers = [
    repair(
      report,
      `This repairs it if nothing is lost or repeated by that, and else shows the choices.${where}`,
    ),
  ];
  const id = store.newest_sound;
  if (id && store.sink === null) {
    offers.push({
      text: `Or, to go back to checkpoint ${id}, whatever the job then repeats:`,
      command: (at) => `onceward checkpoint rollback ${at(store.directory)} --id ${id} --yes`,
    });
  }
  return offers;
}

export function remedies(report: Report, finding: Finding): Offer[] {
  if (isOfStrayHandle(report, finding))
    return [{ text: "Choose the folder that this handle's stream is staged in." }];
  if (!finding.impact && ["target-differs", "target-changed"].includes(finding.code))
    return [{ text: "To move that file out of the way:", command: moveAway(finding.object) }];
  if (finding.kind !== "damaged" || finding.impact) {
    const text = `Next: ${visible(finding.remedy)}. Then check again:`;
    return [{ text, command: (at) => `onceward verify ${checked(report, at)}` }];
  }
  const store = storeOf(report, finding);
  return store ? forStore(report, store) : forStream(report, finding);
}

export function forLostState(report: Report, { sink }: Stateless): Offer {
  const name = quote(`--name=${sink ?? ""}`);
  return {
    text: "If the state is lost, and this is the directory that the sink is given, this lets it start. It gives up its unpublished files, and ships all of its source again, also what is published:",
    command: (at) => `onceward repair ${checked(report, at)} ${name} --yes --accept repeat`,
  };
}
