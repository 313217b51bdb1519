/** What the page says first. */

export type Tone = "good" | "warn" | "bad" | "note";

export interface Verdict {
  tone: Tone;
  title: string;
  detail: string;
}
