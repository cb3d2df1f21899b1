// Why the agent saw what it saw, conversation by conversation.

import { keep } from "../address.js";
import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, shortNames } from "../format.js";
import { listbox } from "../listbox.js";
import { live } from "../live.js";
import { empty, notice, section, when } from "../parts.js";
import { askForm } from "./ask.js";
import { graph } from "./graph.js";
import { heatLegend, heatmap } from "./heatmap.js";
import { labelButtons } from "./outcome.js";
import { isPrompt } from "./scores.js";
import { turnDetail } from "./turn.js";

const idOf = (each) => [each.session_id || each.instance, each.agent_id].filter(Boolean).join("/");

export function attentionView(params) {
  const [side, main] = [h("aside.scroll"), h("div")];
  const ask = askForm(labelsFor);
  const stamp = api.attentionRevision;
  let wanted = params.conversation;
  let cell = { time: Number(params.turn) };
  let isFollowing = !cell.time; // the last turn is shown, whichever that comes to be
  let chosen, talk, map;

  const readTalk = (signal) => chosen && api.conversation(chosen, signal);
  const reread = live(main, readTalk, conversation, { stamp, onShow: () => map?.reveal() });
  live(side, api.conversations, conversations, { stamp, waiting: "Reading the history…" });

  function conversations({ conversations: listed, complete }) {
    const enter = () => main.querySelector("td[tabindex='0']")?.focus();
    const list = listbox("Conversations", listed, describe, open, enter);
    const place = listed.findIndex((each) => idOf(each) === wanted);
    list.mark(Math.max(place, 0));
    open(listed[Math.max(place, 0)] ?? null);
    const more = !complete && notice("Only the latest are listed. `cogvec history` has all.");
    return [h("h2", "Conversations"), list.element, more];
  }

  function open(each) {
    if (chosen !== undefined && (chosen && idOf(chosen)) === (each && idOf(each))) return;
    if (each && idOf(each) !== wanted) [cell, isFollowing] = [{}, true];
    [chosen, wanted, talk] = [each, each && idOf(each), null];
    reread();
  }

  function conversation(answer) {
    const [isFirst, hadFocus] = [!talk, map?.element.contains(document.activeElement)];
    [talk, map] = [answer, null];
    if (!talk) return chosen === null && nothingYet();
    const { turns, notes } = talk;
    const names = shortNames(notes);
    const detail = h("div.turn", { "aria-live": "polite" });
    const together = graph(talk, names);
    let isDrawn = false;
    map = heatmap(talk, names, (turn, note, hasTurnChanged) => {
      cell = { time: turn.time, note };
      if (isDrawn) isFollowing = turn === turns.at(-1);
      if (!hasTurnChanged) return;
      keep("attention", { conversation: wanted, turn: !isFollowing && turn.time });
      fill(detail, turnDetail(talk, turn, names, labelsFor));
      together.light(turn);
      ask.follow(talk, turn, isFirst || isDrawn);
    });
    // Under the pointer, a new turn would take a click that was meant for the old one's buttons.
    const moves = isFollowing && (isFirst || !main.querySelector(".turn .outcomes:hover"));
    const isNewTurn = moves && cell.time !== turns.at(-1).time;
    map.start(isNewTurn ? {} : cell, isFirst || isNewTurn, hadFocus);
    isDrawn = true;
    const characters = turns.reduce((sum, turn) => sum + turn.characters, 0);
    const prompts = counted(turns.filter(isPrompt).length, "turn");
    return [
      section(
        chosen.instance,
        [`${prompts}, ${counted(characters, "character")} injected`, heatLegend(talk)],
        talk.notices.map(notice),
        !talk.complete && notice(`Only the latest ${turns.length} turns are shown.`),
        talk.note_count > notes.length &&
          notice(
            `${notes.length} of ${counted(talk.note_count, "note")}: the latest and the warmest.`,
          ),
        map.element,
      ),
      h("div.halves", detail, together.element),
      h("p.footnote", "Prompts are kept as keywords only."),
    ];
  }

  function labelsFor(turn, note) {
    const label = talk?.labels.findLast((each) => each.time === turn.time && each.name === note);
    const onLabel = (verdict) => talk?.labels.push({ time: turn.time, name: note, verdict });
    return turn.prompt_keywords.length > 0 && labelButtons(turn, note, label?.verdict, onLabel);
  }

  return h("div.view.attention", side, h("div.scroll.padded", ask.element, main));
}

function nothingYet() {
  return empty(
    "No conversations yet",
    "Each prompt that your agent gets is recorded here, with what cogvec injected and why. " +
      "The turns that drew on an attached vault are under the vault that attaches it.",
    "Run `cogvec hooks install`, then talk to your agent. `cogvec doctor` checks the setup.",
  );
}

function describe(each) {
  const topic = each.keywords.length ? `: ${each.keywords.join(" ")}` : "";
  return [
    h("div.row", h("b", each.instance, each.agent_id && " · subagent"), when(each.last_time)),
    h("p.muted.snippet", counted(each.turns, "turn"), topic),
  ];
}
