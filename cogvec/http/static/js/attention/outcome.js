// What became of one note, and the buttons that label it.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, isConverted } from "../format.js";
import { badge, button, failure, isSecondClick, prose } from "../parts.js";
import { noteLink, readNote } from "../reader.js";
import { figureOf } from "./scores.js";

const VERDICTS = {
  helpful: ["Helpful", "For such a prompt, the hook favours it and cogvec eval expects it."],
  noise: ["Noise", "For such a prompt, the hook holds it back and cogvec eval counts it."],
};

/**
 * `unsent` is the badge of a note that was not sent, if any. `more` goes below the reason.
 * `time` is that of the turn, if it really took place.
 */
export function outcomeItem(outcome, { reason = "", remedy }, { unsent, labels, more, time } = {}) {
  const { name, kind, sent, score, why, characters, cause } = outcome;
  const facts = [why, sent && characters && counted(characters, "character")].filter(Boolean);
  const word = !sent ? unsent : kind === "note" ? sent : kind;
  const figure = score !== null && h("span.figure", { title: "Score" }, figureOf(score));
  return h(
    "li",
    h("span", word && badge(word, sent ? (sent === "text" ? "hot" : "warm") : "")),
    h(
      "div",
      kind === "pool" || kind === "server"
        ? h("span.citation", name.replace(/^pool: /, "from "))
        : places(outcome, time),
      h("p.muted", facts.join(" · ")),
      cause !== "sent" && h("p", prose(reason)),
      more,
      remedy && h("p.muted", "To change that: ", prose(remedy)),
    ),
    h("div.verdict", figure, labels),
  );
}

/** A link to each range of lines, the first of them under the note's name. */
function places({ name: path, lines }, time) {
  const ranges = isConverted(path) ? [] : lines;
  const [first = { path }, ...rest] = ranges.map((range) => {
    const [start_line, end_line = start_line] = range.split("-").map(Number);
    return { path, start_line, end_line, time };
  });
  const further = (place, number) =>
    button("link", () => readNote(place), h("span.citation.muted", `, ${ranges[number + 1]}`));
  return [noteLink(first), rest.map(further)];
}

/** A click on the pressed button takes its label back. */
export function labelButtons(turn, note, verdict, onLabel) {
  const problem = h("div");
  const buttons = Object.entries(VERDICTS).map(([value, [text, title]]) =>
    h("button", { type: "button", title, value, onclick }, text),
  );
  const key = `${turn.time} ${note}`;
  const group = h("div.labels", { role: "group", "aria-label": `Label ${note}`, "data-key": key });

  async function onclick(event) {
    if (isSecondClick(event)) return;
    const chosen = event.target.ariaPressed === "true" ? null : event.target.value;
    try {
      await api.label(turn.time, note, chosen);
      // The same note may also stand in the answer to a question.
      for (const each of document.querySelectorAll(".labels")) {
        if (each.dataset.key === key) press(each, chosen);
      }
      fill(problem);
      onLabel(chosen);
    } catch (error) {
      fill(problem, failure(error));
    }
  }

  press(fill(group, buttons), verdict);
  return [group, problem];
}

function press(group, verdict) {
  for (const each of group.children) each.ariaPressed = String(each.value === verdict);
}
