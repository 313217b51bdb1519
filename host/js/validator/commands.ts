/** Commands on the page. It cannot know where a folder is, so they follow a field that the user can correct. */

import { button, element, withWholeFlags } from "./dom.js";
import type { Report } from "./examine.js";
import { quote } from "./text.js";

/** Gives the word for a shell that leads to a name in the report. */
export type Locate = (name: string) => string;

export type Command = (at: Locate) => string;

interface Field {
  /** The folder's name in the report. */
  name: string;
  label: string;
  input: HTMLInputElement;
}

function field(id: string, name: string, folder: string, label: string): Field {
  const settings = { id, value: `./${folder}`, spellcheck: false, autocapitalize: "off" };
  return { name, label, input: Object.assign(document.createElement("input"), settings) };
}

/** A shell expands a leading `~` only outside quotes. */
function quotePath(path: string): string {
  const home = /^~[\w.-]*(\/|$)/.exec(path)?.[0] ?? "";
  const rest = path.slice(home.length);
  return home && !rest ? home : home + quote(rest);
}

export class Commands {
  readonly #fields: [Field, ...Field[]];

  constructor({ folder, location, state, stateFolder }: Report) {
    const label = "Where this folder is, for the commands. For a copy of S3, give the s3:// URL.";
    this.#fields = [field("location", location, folder, label)];
    if (state !== undefined)
      this.#fields.push(
        field("state", state, stateFolder ?? state, "Where the state's folder is."),
      );
  }

  fields(): HTMLElement[] {
    return this.#fields.map(({ label, input }) => element("label", element("small", label), input));
  }

  readonly #locate: Locate = (name) => {
    const holds = (field: Field) => `${name}/`.startsWith(`${field.name}/`);
    const { name: own, input } = this.#fields.find(holds) ?? this.#fields[0];
    const typed = input.value.trim().replace(/(?<=.)\/+$/, "");
    const root = typed.replace(/^-/, "./-") || ".";
    const below = own ? name.slice(own.length + 1) : name;
    return quotePath(below ? `${root}/${below}` : root);
  };

  show(command: Command): HTMLElement {
    const line = element("code");
    const spell = () => line.replaceChildren(...withWholeFlags(command(this.#locate)));
    for (const { input } of this.#fields) input.addEventListener("input", spell);
    spell();
    const copy = button("Copy", (self) => {
      const say = (words: string) => {
        self.textContent = words;
        setTimeout(() => (self.textContent = "Copy"), 2000);
      };
      // Where the page may not use the clipboard, the selection is ready for the user's own copy.
      getSelection()?.selectAllChildren(line);
      const copying =
        navigator.clipboard?.writeText(line.textContent) ?? Promise.reject(new Error());
      copying.then(
        () => say("Copied"),
        () => say("Selected"),
      );
    });
    copy.ariaLive = "polite";
    return element("div.command", line, copy);
  }
}
