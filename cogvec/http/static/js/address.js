// What the page shows lives in the fragment, as `#/view?name=value`, which no request carries.
// Any view may also have an open note: a `place` in a file, and the `level` it is read at.

let drawn;

export function current() {
  const [, view = "", query = ""] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  const { note, lines, anchor, detail, ...params } = Object.fromEntries(new URLSearchParams(query));
  const [start_line, end_line] = lines?.split("-").map(Number) ?? [];
  const place = { path: note, start_line, end_line, anchor };
  const level = ["0", "1"].includes(detail) ? Number(detail) : 2;
  return { view, params, note: note ? { place, ...history.state, level } : null };
}

/** Keep a view's state for a reload or for Back. With `isStep`, Back undoes this change. */
export function keep(view, params, isStep = false) {
  if (current().view === view) write({ ...current(), params }, isStep);
}

/** As `keep`, for the open note, or null. */
export const keepNote = (note, isStep = false) => write({ ...current(), note }, isStep);

/** Whether more than the open note has changed since this was last asked, or the page wrote. */
export function hasViewChanged() {
  const before = drawn;
  settle(current());
  return drawn !== before;
}

function write({ view, params, note }, isStep) {
  // More is known of a place than an address should hold, such as the text that it cites.
  const { path, start_line, end_line, anchor, locator, text, ref, heading, time } =
    note?.place ?? {};
  const place = { path, start_line, end_line, anchor, locator, text, ref, heading, time };
  const state = note && { place, isFollowed: note.isFollowed };
  const lines = start_line && `${start_line}-${end_line ?? start_line}`;
  const detail = note?.level < 2 && String(note.level);
  const hash = fragment(view, { ...params, note: path, lines, anchor, detail });
  history[isStep && hash !== location.hash ? "pushState" : "replaceState"](state, "", hash);
  settle({ view, params });
}

/** A view's tab leads back to where it was left. Only the search keeps its note in view. */
function settle({ view, params }) {
  drawn = fragment(view, params);
  document.querySelector(`nav a[href*="#/${view}"]`).hash =
    view === "search" ? location.hash : drawn;
}

function fragment(view, params) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return `#/${view}${query.size ? "?" : ""}${query}`;
}

/** Move a token from the address, where it could be copied or seen, into this tab's storage. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", drawn ?? "#/search");
  }
  return Boolean(token);
}
