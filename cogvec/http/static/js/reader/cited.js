// Which lines of a note a place means, though the note may have been edited since.

/**
 * The place as it is in `note` now, with the `text` by which to find it after the next edit.
 * If its anchor or its text is gone, or only its lines at an earlier `time` are known,
 * it has no lines, and `missing` says so.
 */
export function locate(place, note) {
  const lines = note.text.split("\n");
  const lost = (missing) => ({ ...place, start_line: null, end_line: null, missing });
  if (place.anchor) {
    return note.anchored
      ? { ...place, ...note.anchored, locator: place.anchor, missing: null }
      : lost(`This note has no section or block called “${place.anchor}”.`);
  }
  const { start_line: start, end_line: end = start, text } = place;
  if (!text && start && note.modified > place.time) {
    const span = end > start ? `lines ${start}-${end}` : `line ${start}`;
    return lost(`This note has changed since that turn, which was sent its ${span}.`);
  }
  if (!text) return start ? { ...place, text: lines.slice(start - 1, end).join("\n") } : place;
  const quoted = text.split("\n");
  const holds = (first, wanted) =>
    wanted.every((line, offset) => lines[first - 1 + offset]?.includes(line));
  const nearest = (wanted) =>
    lines
      .map((_, place) => place + 1)
      .filter((first) => holds(first, wanted))
      .sort((a, b) => Math.abs(a - start) - Math.abs(b - start))[0];
  // After an edit within the text, its first line still tells where it is.
  const first = nearest(quoted) ?? (quoted[0].trim() && nearest(quoted.slice(0, 1)));
  if (!first) return lost("The text that was cited is no longer in this note.");
  return { ...place, start_line: first, end_line: first + quoted.length - 1, missing: null };
}
