// The state of the index, and what housekeeping finds.

import { api } from "./api.js";
import { h } from "./dom.js";
import { counted, number } from "./format.js";
import { live } from "./live.js";
import {
  badge,
  button,
  facts,
  failure,
  notice,
  prose,
  runnable,
  section,
  setAside,
} from "./parts.js";
import { noteLink } from "./reader.js";

const MAX_ROWS = 50; // of each list
const RECHECK_MS = 8000;
const APPLY = "`cogvec housekeeping --apply` makes these changes.";

export function healthView() {
  const [index, house] = [h("div"), h("div")];
  const check = () => Promise.all([api.status(), api.problems()]);
  // Some of this changes though no note does: a link that dies, or the count of waiting notes.
  const stamp = async () => `${await api.revision()} ${Math.floor(Date.now() / RECHECK_MS)}`;
  live(index, check, indexHealth, { stamp, waiting: "Checking the index…" });
  let isThorough = false;
  const lookCloser = () => {
    isThorough = true;
    audit();
  };
  const audit = live(
    house,
    (signal) => api.housekeeping(isThorough, signal),
    (report) => housekeeping(report, lookCloser),
    { stamp: api.revision, waiting: "Auditing the vault. Seeking duplicates can take minutes…" },
  );
  return h("div.view.scroll.single", h("div.column", index, house));
}

function rows(items, render) {
  const rest = items.length - MAX_ROWS;
  return h(
    "ul.rows",
    items.slice(0, MAX_ROWS).map((item) => h("li", render(item))),
    rest > 0 && h("li.muted", `and ${number(rest)} more`),
  );
}

const group = (title, items, render, remedy) =>
  items.length > 0 && [
    h("h3", title, " ", h("span.muted", number(items.length))),
    rows(items, render),
    remedy && h("p.muted", prose(remedy)),
  ];

const problem = ({ path, cause, remedy }) => [
  h("span.citation", path),
  h("span", prose(cause), remedy && h("p.muted", prose(remedy))),
];

function noteProblem({ path, cause }) {
  const [, line, rest = cause] = cause.match(/^line (\d+): (.*)/s) ?? [];
  return [noteLink({ path, start_line: line && Number(line) }), h("span", prose(rest))];
}

function indexHealth([status, { left_out: leftOut, warnings, settings, schemas }]) {
  const { pending } = status;
  const problems = [...leftOut, ...warnings, ...settings, ...schemas];
  const [word, tone] = status.failure
    ? ["failing", "blocked"]
    : pending.length
      ? ["catching up", "warning"]
      : problems.length
        ? [counted(problems.length, "problem"), "warning"]
        : ["up to date", "completed"];
  const figures = [
    ["notes", status.notes],
    ["sections", status.sections],
    ["passages", status.passages],
    ["notes waiting for vectors", pending.length],
  ];
  return section(
    "Index",
    badge(word, tone),
    status.failure && failure(new Error(status.failure)),
    status.set_aside.map(setAside),
    h(
      "ul.cards",
      figures.map(([name, n]) => h("li", h("b.large", number(n)), h("p.muted", name))),
    ),
    facts([
      ["Vault", h("code", status.vault)],
      ["Index", h("code", status.index)],
      [
        "Skipped",
        Object.entries(status.skipped)
          .map(([kind, n]) => `${number(n)} ${kind}`)
          .join(", "),
      ],
      ["Model", [status.model, status.backend].filter(Boolean).join(", ")],
      ["Trusted", status.trusted ? "yes" : prose(UNTRUSTED)],
    ]),
    group("Left out of the index", leftOut, problem),
    group("Indexed, with a warning", warnings, noteProblem),
    group("Settings that do not apply", settings, problem),
    group("Broken schemas, which do not fire", schemas, noteProblem),
    group("Searched by keyword alone", pending, (path) => noteLink({ path })),
  );
}

const UNTRUSTED =
  "no, so agents get it only where it is named or attached; `cogvec trust` approves it";

// The title of each kind of finding, and its remedy.
const KINDS = {
  conflict: ["Merge conflicts", "Keep one side, and delete the conflict's marks."],
  "broken-link": ["Broken links"],
  duplicate: ["Duplicates", "Keep the fact in one note, and link to it from the other."],
  expired: ["Expired", "Delete the line, or give it a later date if it still holds."],
  oversize: ["Too long", "Move the details to another note, and link to it."],
  "missing-l0": ["No L0 summary", "Open the note with `<!-- L0: what it is about -->`."],
  "long-l0": ["L0 summary too long", "Shorten it."],
};

function housekeeping({ changes, findings, threads, patterns, notices, thorough }, lookCloser) {
  const kinds = new Set([...Object.keys(KINDS), ...findings.map(({ kind }) => kind)]);
  const planned = [
    ...changes.repairs.map(({ path, change }) => ({ path, cause: change })),
    ...changes.moves.map((move) => ({
      path: move.source,
      cause: `archive ${counted(move.entries, "entry", "entries")} in ${move.archive}`,
    })),
    ...changes.links.map((link) => ({
      path: link.path,
      cause: `point ${link.old} at ${link.new}`,
    })),
    ...changes.indexes.map((path) => ({ path, cause: "rebuild this index" })),
  ];
  return section(
    "Housekeeping",
    counted(findings.length, "finding"),
    notices.map(notice),
    !thorough &&
      h(
        "p.notice",
        "The vault is large, so duplicates and recurring topics were not sought. ",
        button("link", lookCloser, "Seek them"),
      ),
    !findings.length && h("p.silence", "Nothing to fix was found."),
    [...kinds].map((kind) => {
      const [title, remedy] = KINDS[kind] ?? [kind];
      const found = findings.filter((each) => each.kind === kind);
      return group(title, found, finding, remedy);
    }),
    group("Topics due for a thread", threads, topic),
    group("Topics due for a pattern", patterns, topic),
    group("What housekeeping would change", planned, problem, APPLY),
    group("What it could not change", changes.skipped, problem),
  );
}

function finding({ kind, path, line, message, target }) {
  const other = target && h("span.citation", target);
  const remedies = {
    duplicate: ["Also at ", other],
    "broken-link": other
      ? ["It may mean ", other, ". Correct the link, or remove it."]
      : "Create what it names, or correct or remove the link.",
  };
  return [noteLink({ path, start_line: line }), h("span", message, h("p.muted", remedies[kind]))];
}

const topic = ({ name, entries, first, last, command }) => [
  h(
    "span",
    h("b", name),
    h("span.muted", ` ${counted(entries.length, "entry", "entries")}, ${first} to ${last}`),
  ),
  h("span", h("code", runnable(command))),
];
