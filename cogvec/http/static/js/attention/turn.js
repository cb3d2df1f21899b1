// What one turn sent, what it held back, and why.

import { h } from "../dom.js";
import { counted } from "../format.js";
import { notice, section, when } from "../parts.js";
import { outcomeItem } from "./outcome.js";
import { isImported, isMissed, outcomesOf, titleOf, wordingOf } from "./scores.js";

const IMPORTED = "This turn was imported, and records neither scores nor what was sent.";
const UNRECORDED = "This turn is from an earlier cogvec, which recorded no causes or lines.";

/** `labelsFor(turn, note)` gives the buttons that label a note. */
export function turnDetail(talk, turn, names, labelsFor) {
  const outcomes = outcomesOf(turn);
  const sent = outcomes.filter((each) => each.sent);
  const near = outcomes.filter((each) => each.cause === "weak");
  const held = outcomes.filter((each) => !each.sent && !near.includes(each));
  const item = (outcome) => {
    const { reason, remedy } = wordingOf(talk, outcome);
    const labels = outcome.kind === "note" && labelsFor(turn, outcome.name);
    if (near.includes(outcome)) return outcomeItem({ ...outcome, why: "" }, {}, { labels });
    // A remedy is told once, for the whole turn or for the first note that it applies to.
    const isTold = isMissed(turn) && outcome.cause === turn.cause;
    const isFirst = outcomes.find((each) => each.cause === outcome.cause) === outcome;
    const wording = { reason, remedy: isFirst && !isTold && remedy };
    return outcomeItem(outcome, wording, { labels, time: turn.time });
  };
  const group = (title, listed, hint) =>
    listed.length > 0 && [
      h("h3", title, hint && h("span.muted", hint)),
      h("ul.outcomes", { "aria-label": title }, listed.map(item)),
    ];
  const line = (label, notes = []) =>
    notes.length > 0 &&
    h("p.moves", h("span.muted", label), notes.map((note) => names.get(note) ?? note).join(", "));
  const isCarried = (note) => outcomes.every((each) => each.name !== note);
  const remark = turn.characters ? `${counted(turn.characters, "character")} injected, ` : "";
  return section(
    titleOf(turn),
    [remark, when(turn.time)],
    h(
      "p.chips",
      { title: "Keywords of the prompt" },
      turn.prompt_keywords.map((word) => h("span", word)),
    ),
    summary(talk, turn, outcomes),
    group("Sent", sent),
    group(isImported(turn) ? "Called up" : "Not sent", held),
    group("Near misses", near, `too weak: the prompt itself must give a note ${talk.warm}`),
    turn.event === "prompt" &&
      line("Still warm, but not called up: ", [...turn.hot, ...turn.warm].filter(isCarried)),
    line("Went cold: ", turn.transitions.to_cold),
  );
}

function summary(talk, turn, outcomes) {
  const { reason, remedy } = wordingOf(talk, turn);
  if (isMissed(turn)) return notice(`${reason} ${remedy}`);
  if (isImported(turn)) return h("p.silence", IMPORTED);
  const uncalled = !reason && turn.event && !outcomes.length && "The prompt called up no note.";
  const words = [!turn.characters && "Nothing was injected.", reason, uncalled];
  return h("p.silence", [...words, !turn.event && UNRECORDED].filter(Boolean).join(" "));
}
