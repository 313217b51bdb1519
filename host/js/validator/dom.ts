/** Making elements. Text only ever becomes a text node. */

import { number, visible } from "./text.js";
import type { Tone } from "./verdict.js";

export type Child = Node | string | false | null | undefined;

/** `kind` is a tag with its classes, such as `p.note`. */
export function element(kind: string, ...children: Child[]): HTMLElement {
  const [tag = "", ...classes] = kind.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.filter((child): child is Node | string => !!child));
  return made;
}

export function name(text: string): HTMLElement {
  return element("code", element("bdi", visible(text)));
}

/** A line may break after a dash, which would cut a flag in two. */
export function withWholeFlags(text: string): (Node | string)[] {
  const parts = text.split(/(?<!\S)(--?[a-z][a-z-]*)/);
  return parts.map((part, at) => (at % 2 ? element("span.flag", part) : part));
}

export function button(label: string, act: (self: HTMLElement) => void): HTMLElement {
  const made = Object.assign(element("button", label), { type: "button" });
  made.addEventListener("click", () => act(made));
  return made;
}

/** A tone as a sign and words, so that it does not rest on colour. */
export function marked(tone: Tone, words = ""): HTMLElement {
  const sign = element("span", { good: "✓ ", warn: "! ", bad: "✕ ", note: "" }[tone]);
  sign.ariaHidden = "true";
  return element(`span.mark.${tone}`, sign, words);
}

/** Fills `list` a page at a time, since a store may hold very many. Gives the button for the next page. */
export function paged<T>(
  list: HTMLElement,
  items: T[],
  draw: (item: T) => HTMLElement,
  first = 10,
): HTMLElement {
  let shown = 0;
  const show = (count: number) => {
    const drawn = items.slice(shown, shown + count).map(draw);
    list.append(...drawn);
    shown += count;
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    return drawn;
  };
  // The button moves far down, or goes, so the reader goes on at the first new item.
  const more = button("", () => {
    const [next] = show(200);
    if (next) Object.assign(next, { tabIndex: -1 }).focus();
  });
  show(first);
  return more;
}

export function table<T>(
  caption: string,
  heads: string[],
  rows: T[],
  cells: (row: T) => Child[],
): HTMLElement {
  const body = element("tbody");
  const more = paged(body, rows, (row) =>
    element("tr", ...cells(row).map((cell) => element("td", cell))),
  );
  const head = element("thead", element("tr", ...heads.map((each) => element("th", each))));
  return element(
    "div.stack",
    element("div.scroll", element("table", element("caption", caption), head, body)),
    more,
  );
}

export function list<T>(items: T[], parts: (item: T) => Child[]): HTMLElement {
  const made = element("ul.stack");
  return element(
    "div.stack",
    made,
    paged(made, items, (item) => element("li", ...parts(item))),
  );
}
