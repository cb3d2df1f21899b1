// Pieces that several views share.

import { chosenVault } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, isAbsolute, lines } from "./format.js";

// Not `hooks install`, where `--vault` would give this vault to the agents of every project.
const ON_A_VAULT =
  /^cogvec (doctor|history|housekeeping|index|ingest|remember|schema|status|thread|trust)\b/;

/** The page's own words, or the server's, with `commands` set as code and ready to paste. */
export function prose(text) {
  const isAboutAnother = isAbsolute(text) && !text.startsWith(`${chosenVault()}/`);
  const code = (part) => h("code", isAboutAnother ? part : runnable(part));
  return text.split("`").map((part, place) => (place % 2 ? code(part) : part));
}

/** A `cogvec` command that works in any folder, since it names the vault. */
export function runnable(command) {
  if (!ON_A_VAULT.test(command) || command.includes(" --vault ")) return command;
  const vault = chosenVault();
  // A path with backslashes is from Windows, whose shells share only the double quote.
  const quoted = /^[A-Z]:\\/i.test(vault) ? `"${vault}"` : `'${vault.replaceAll("'", "'\\''")}'`;
  return `${command} --vault ${/^[\w/.:@+-]+$/.test(vault) ? vault : quoted}`;
}

export function empty(title, ...hints) {
  return h(
    "div.empty",
    h("h2", title),
    hints.map((hint) => h("p", prose(hint))),
  );
}

export const notice = (text) => h("p.notice", prose(text));

/** A database that was found damaged. */
export const setAside = ({ name, file, time }) =>
  notice(
    `${name} was found damaged ${ago(time)}, and an empty one took its place. What it held is ` +
      `set aside in \`${file}\`. Delete or move that file to clear this notice.`,
  );

export const failure = (error) => h("p.failure", { role: "alert" }, prose(error.message));

export const badge = (text, tone = text) => h("span.badge", { "data-tone": tone }, text);

/** `look` is `link` or `quiet`. */
export const button = (look, onclick, ...children) =>
  h(`button.${look}`, { type: "button", onclick }, children);

/** For a click's handler: the second click of a double one may land on something new. */
export const isSecondClick = (event) => event.detail > 1;

export function when(time) {
  const moment = new Date(time * 1000);
  return h("time.muted", { datetime: moment.toJSON(), title: moment.toLocaleString() }, ago(time));
}

setInterval(() => {
  for (const each of document.querySelectorAll("time")) {
    each.textContent = ago(Date.parse(each.dateTime) / 1000);
  }
}, 30000);

/** `path:lines`, with the file's name standing out. */
export function citation(place) {
  const cut = place.path.lastIndexOf("/") + 1;
  return h(
    "span.citation",
    h("span.muted", place.path.slice(0, cut)),
    place.path.slice(cut),
    h("span.muted", lines(place)),
  );
}

export function facts(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

export function section(title, aside, ...content) {
  return h("section", h("header", h("h2", title), h("span.muted", aside)), content);
}

const latest = new WeakMap();

/**
 * Fill `place` with `render(await request)`, or with the error. Only the latest call counts.
 * The old content stays meanwhile, unless there are `waiting` words. True if it rendered.
 */
export async function load(place, request, render, waiting = "") {
  latest.set(place, request);
  place.ariaBusy = "true";
  if (waiting) fill(place, h("p.waiting", { role: "status" }, waiting));
  try {
    const answer = await request;
    if (latest.get(place) !== request) return false;
    fill(place, render(answer));
    return true;
  } catch (error) {
    if (latest.get(place) === request) fill(place, failure(error));
    return false;
  } finally {
    if (latest.get(place) === request) place.ariaBusy = null;
  }
}
