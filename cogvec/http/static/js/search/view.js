// Search as you type, beside a reader.

import { current, keep, keepNote } from "../address.js";
import { api, Unreachable } from "../api.js";
import { h } from "../dom.js";
import { clipped, counted, percent } from "../format.js";
import { listbox } from "../listbox.js";
import { live } from "../live.js";
import { badge, citation, empty, notice } from "../parts.js";
import { reader } from "../reader.js";
import { DATES, isFiltered, searchForm, valuesOf } from "./form.js";
import { gain, signalBar, signalLegend, signalTable } from "./signals.js";

const PAUSE_MS = 120;
// As in recall/hits.py.
const WEAK = 0.25;
const LEADING = 3;
const NAMED_COPIES = 3;
const HALF_DATE = "That date counts once it is whole, such as 2026-03, yesterday or 7d.";

export function searchView(params) {
  const form = searchForm(params);
  const results = h("div.results.scroll");
  const shown = reader();
  const view = h("div.view.search", form, results, h("div.beside", shown.element));
  let values = valuesOf(form);
  let [hits, list, timer] = [[], null, null];
  let typedIn; // the field, until it is left: its keystrokes are one step in the history
  let isNew = false; // until a new search has its hits
  let wantsNote = false;

  async function ask(signal) {
    if (!values.query) return null;
    const { [DATES.includes(typedIn) && typedIn]: date, ...others } = values;
    try {
      return await api.recall(values, signal);
    } catch (error) {
      if (!date || error instanceof Unreachable) throw error;
      const answer = await api.recall(others, signal);
      return { ...answer, notices: [HALF_DATE, ...answer.notices] };
    }
  }

  function render(answer) {
    hits = answer?.hits ?? [];
    const best = Math.max(...hits.map(gain));
    list = listbox("Hits", hits, (hit) => describe(hit, best), read, shown.focus);
    if (!answer) return welcome();
    const notices = answer.notices.map(notice);
    if (!hits.length) return [notices, nothingFound(values)];
    const isWeak = hits.slice(0, LEADING).every((hit) => hit.confidence < WEAK);
    return [
      h("header", h("span.muted", { role: "status" }, counted(hits.length, "hit")), signalLegend()),
      notices,
      isWeak && notice("The best matches are weak. The vault probably says nothing on this."),
      list.element,
    ];
  }

  /** A new search opens its first hit. The same one again stays with the note that is open. */
  function onShow() {
    if (results.querySelector(".failure") || !view.isConnected) return;
    const { place } = current().note ?? {};
    if (isNew || !place) {
      results.scrollTop = 0;
      list.choose(hits.length ? 0 : -1);
    } else if (place.ref) {
      const found = placeAmong(hits, place);
      list.mark(found);
      read(hits[found], current().note.level);
    } else markOpenNote();
    if (wantsNote) shown.focus();
    isNew = wantsNote = false;
  }

  function read(hit, level = values.level ? Number(values.level) : current().note?.level) {
    // Only a passage's text is that of its lines.
    const place = { ...hit, text: hit?.level === 2 ? hit.text : "" };
    keepNote(hit ? { place, level: level ?? 2 } : null);
    shown.update();
  }

  function markOpenNote() {
    const { path, start_line: line } = current().note?.place ?? {};
    list?.mark(hits.findIndex((hit) => hit.path === path && hit.start_line === line));
  }

  const refresh = live(results, ask, render, {
    stamp: api.revision,
    waiting: "Searching…",
    onShow,
  });

  function search() {
    clearTimeout(timer);
    const before = JSON.stringify(values);
    values = valuesOf(form);
    isNew ||= JSON.stringify(values) !== before;
    refresh();
  }

  form.addEventListener("input", ({ target }) => {
    keep("search", valuesOf(form), target.name !== typedIn);
    [typedIn, wantsNote] = [target.matches("input") && target.name, false];
    clearTimeout(timer);
    timer = setTimeout(search, PAUSE_MS);
  });
  form.addEventListener("focusout", () => {
    typedIn = null;
    if (results.textContent.includes(HALF_DATE)) search();
  });
  form.addEventListener("keydown", ({ key, target, isComposing }) => {
    if (key !== "Enter" || isComposing || !target.matches("input")) return;
    typedIn = null;
    search();
    if (target.name !== "query") return;
    wantsNote = shown.element.hidden;
    shown.focus();
  });
  form.elements.query.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.isComposing) return;
    event.preventDefault();
    if (list?.element.isConnected) list.move(step);
  });
  view.addEventListener("notechange", () => {
    markOpenNote();
    shown.update();
  });
  return view;
}

/** Where an earlier hit is now: the same text, else the same section, the same note, or the top. */
function placeAmong(hits, earlier) {
  const tests = [["path", "ref"], ["path", "heading"], ["path"]];
  const find = (keys) => hits.findIndex((hit) => keys.every((key) => hit[key] === earlier[key]));
  return tests.map(find).find((place) => place >= 0) ?? 0;
}

function describe(hit, best) {
  const title = "How likely it is that this bears on the query";
  return [
    h(
      "div.row",
      citation(hit),
      hit.status !== "current" && badge(hit.status, "warning"),
      h(
        hit.confidence < WEAK ? "span.sure.muted" : "span.sure",
        { title },
        `${percent(hit.confidence)} sure`,
      ),
    ),
    h("h3", hit.heading),
    h("p.snippet", clipped(hit.text, 400)),
    whenTrue(hit),
    others("Seems to be updated by", hit.updated_by ? [hit.updated_by] : []),
    others("Also in", hit.copies),
    signalBar(hit, best),
    signalTable(hit),
  ];
}

function whenTrue({ path, heading, text, date, until, status }) {
  const words = [
    date && !(path + heading + text).includes(date) && `Dated ${date}`,
    until && `${status === "current" || status === "upcoming" ? "Holds" : "Held"} until ${until}`,
  ].filter(Boolean);
  return words.length > 0 && h("p.snippet", words.join(" · "));
}

function others(label, places) {
  const named = h("span.citation", places.slice(0, NAMED_COPIES).join(", "));
  const more = places.length > NAMED_COPIES && ` and ${places.length - NAMED_COPIES} more`;
  return places.length > 0 && h("p.snippet", `${label} `, named, more);
}

const welcome = () =>
  empty(
    "What does your agent know?",
    "Type a question, a name or an identifier. Hits rank as in `cogvec recall`, and each shows " +
      "which signals put it there.",
    "`↑` `↓` choose a hit, `Enter` moves to its note, and `Esc` `?` lists all keys.",
  );

function nothingFound(values) {
  if (isFiltered(values))
    return empty("No hits", "Nothing passes these filters. Try clearing one.");
  if (values.source) return empty("No hits", "`cogvec ingest` keeps past conversations.");
  if (values.mode === "keyword") return empty("No hits", "No note has these words. Try Blend.");
  const hint = 'The vault may be empty. `cogvec remember "TEXT"` adds a first entry.';
  return empty("No hits", hint);
}
