// A note's summary (L0) and its outline (L1). `link(place, text)` makes a link to a note.

import { h } from "../dom.js";
import { counted, isConverted } from "../format.js";
import { citation, empty, section } from "../parts.js";

const MAX_LINKS = 50;

export function summary(note, link) {
  const list = (title, places) =>
    places.length > 0 &&
    section(
      title,
      places.length > MAX_LINKS && `the first ${MAX_LINKS} of ${places.length}`,
      h(
        "ul",
        places.slice(0, MAX_LINKS).map((each) => h("li", link(each, citation(each)))),
      ),
    );
  const length = !isConverted(note.path) && `${counted(note.end_line, "line")}, `;
  return h(
    "div.padded",
    h("p.summary", note.summary || "This note has no summary."),
    h("p.muted", length, counted(note.outline.length, "heading")),
    list(
      "Links to",
      note.out.map((path) => ({ path })),
    ),
    list(
      "Linked from",
      [...new Map(note.back.map((link) => [`${link.line} ${link.path}`, link])).values()].map(
        ({ path, line }) => ({ path, start_line: line }),
      ),
    ),
  );
}

export function outline(note, link) {
  if (!note.outline.length) return empty("No headings", "L2 has the whole text.");
  const rows = note.outline.map(({ title, depth, ...span }) =>
    h(
      "li",
      { vars: { depth } },
      link({ path: note.path, ...span }, title),
      h("span.muted", span.locator ?? `${span.start_line}-${span.end_line}`),
    ),
  );
  return h("ul.outline.padded", rows);
}
