// Asking why a prompt would or would not be sent any one note.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { load, prose } from "../parts.js";
import { outcomeItem } from "./outcome.js";
import { outcomesOf, titleOf, wordingOf } from "./scores.js";

const TRIED = "If this prompt were put to a new session now";

/** Until a prompt is typed, the question is about the turn that `follow` was last given. */
export function askForm(labelsFor) {
  const field = (placeholder) => h("input", { placeholder, required: true, autocomplete: "off" });
  const [prompt, note] = [field("what you would type"), field("any path or name")];
  prompt.required = false; // a session's start has no keywords
  const fields = [h("label", "Prompt", prompt), h("label", "Note", note)];
  const answer = h("div.answer", { "aria-live": "polite" });
  const form = h("form", { onsubmit }, fields, h("button", "Why, or why not?"));
  let [talk, turn] = [];
  const keywords = () => turn?.prompt_keywords.join(" ") ?? "";

  function onsubmit(event) {
    event.preventDefault();
    const about = prompt.value === keywords() && { talk, turn };
    if (!prompt.value.trim()) return fill(answer, fromRecord(note.value.trim().toLowerCase()));
    load(answer, api.why(prompt.value, note.value), (found) => render(found, about));
  }

  /** A turn without keywords cannot be tried again. */
  function fromRecord(name) {
    const ends = [`/${name}`, `/${name}.md`];
    const isIt = (each) => ends.some((end) => `/${each.name}`.toLowerCase().endsWith(end));
    const outcome = turn && !keywords() && outcomesOf(turn).find((o) => o.cause && isIt(o));
    if (outcome) return render({ outcome }, { talk, turn });
    const said = turn && !keywords() && `${titleOf(turn)} has no record of that note. `;
    return h("p.silence", said, "Type a prompt to see what that would get.");
  }

  /** What a turn has on record is the truth about it. A trial tells only what holds now. */
  function render(found, { talk, turn }) {
    const isIt = (each) => each.name === found.outcome.name && each.cause;
    const recorded = turn && outcomesOf(turn).find(isIt);
    const outcome = recorded || found.outcome;
    const mayHelp = outcome.sent || outcome.score !== null;
    const options = {
      unsent: "not sent",
      time: recorded && turn.time,
      labels: turn && outcome.kind === "note" && mayHelp && labelsFor(turn, outcome.name),
      more: !recorded && found.remarks.map((remark) => h("p", prose(remark))),
    };
    const wording = recorded ? wordingOf(talk, recorded) : found;
    const tried = turn ? "If the turn's keywords were put to a new session now" : TRIED;
    return [
      h("h3", recorded ? `${titleOf(turn)}, as recorded` : tried),
      h("ul.outcomes", { "aria-label": "Answer" }, outcomeItem(outcome, wording, options)),
    ];
  }

  return {
    element: h("div.ask", form, answer),
    follow(newTalk, newTurn, isChosen) {
      const isUntouched = ["", keywords()].includes(prompt.value);
      // A turn that comes by itself must not change a question that is being put.
      if (!isChosen && (note.value || form.contains(document.activeElement))) return;
      if (isUntouched && newTurn.time !== turn?.time) fill(answer);
      [talk, turn] = [newTalk, newTurn];
      if (isUntouched) prompt.value = keywords();
    },
  };
}
