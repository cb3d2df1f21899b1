// The vault on a plane, where candidates are read and judged.

import { keep } from "../address.js";
import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, number } from "../format.js";
import { listbox } from "../listbox.js";
import { refill, watch } from "../live.js";
import { badge, button, empty, failure, isSecondClick, prose } from "../parts.js";
import { noteLink } from "../reader.js";
import { candidateDetail, schemaDetail } from "./cluster.js";
import { plot } from "./plot.js";
import { hasDraft } from "./rule.js";

const GOLDEN_ANGLE = 137.5;
const WAITING = "Drawing the map. A large vault can take a minute the first time…";

export function mapView(params) {
  const view = h("div.view.map", h("p.waiting", { role: "status" }, WAITING));
  const [side, canvas] = [h("aside.scroll"), h("div.canvas")];
  const detail = h("div.detail.scroll.padded");
  const outcome = h("b", { role: "status" });
  const undo = button("link", restore, "Undo the last rejection");
  const hues = new Map();
  let [chosenId, near, wantsScan] = [params.cluster, 0, false];
  let atlas, list, picture, opened;

  const chosen = () => atlas.clusters.find(({ id }) => id === chosenId);
  const refresh = watch(view, (signal) => api.map(wantsScan, signal), onAtlas, {
    stamp: api.revision,
    onError: (error) => fill(view, failure(error)),
  });

  function onAtlas(answer) {
    if (wantsScan) fill(outcome, "Scanned.");
    [atlas, wantsScan] = [joined(answer, hues), false];
    if (!atlas.points.length && !atlas.clusters.length && !atlas.problems.length) {
      return fill(view, atlas.complete ? nothingToMap() : stillEmbedding());
    }
    if (!detail.isConnected) fill(view, side, canvas, detail);
    draw();
    if (!chosen() && hasDraft(chosenId) && detail.querySelector("form")) {
      return fill(outcome, "This cluster is no longer listed. Copy what you typed, to keep it.");
    }
    // A schema's detail follows its file by itself, and opening it anew would blank its form.
    const isOpen = opened && opened === schemaKey(chosen());
    if (!isOpen && !detail.contains(document.activeElement)) open(chosen());
  }

  function draw() {
    const { clusters, problems } = atlas;
    const enter = () => detail.querySelector("form :is([type=text], textarea)")?.focus();
    list = listbox("Clusters", clusters, describe, open, enter);
    list.mark(clusters.indexOf(chosen()), near);
    refill(side, broken(problems), h("h2", "Clusters"), list.element);
    picture = plot(atlas, (cluster) => {
      if (cluster || !hasDraft(chosenId)) list.choose(clusters.indexOf(cluster));
    });
    picture.highlight(chosen());
    const remarks = h(
      "span.muted",
      scope(atlas),
      !atlas.complete && " Notes that are still being embedded are missing.",
      !atlas.scanned && [
        " Candidates are from the last scan. ",
        button("link", scan, "Scan again"),
      ],
    );
    undo.hidden = !atlas.rejected.length;
    refill(canvas, picture.element, h("footer", remarks, h("span", outcome, " ", undo)));
  }

  function open(cluster) {
    keep("map", { cluster: (chosenId = cluster?.id) });
    opened = schemaKey(cluster);
    picture.highlight(cluster);
    const detailOf = cluster?.status === "candidate" ? candidateDetail : schemaDetail;
    fill(detail, cluster ? detailOf(cluster, settle) : guide(atlas.clusters));
  }

  /** Shows a verdict at once. After a rejection nothing is chosen, so no second click can land. */
  function settle(id, schema, message) {
    const cluster = atlas.clusters.find((each) => each.id === id) ?? {};
    near = Math.max(atlas.clusters.indexOf(cluster), 0);
    if (schema) {
      Object.assign(cluster, { id: schema.path, name: schema.name, status: schema.status });
      hues.set(schema.path, cluster.hue);
    } else {
      for (const point of atlas.points) if (point.cluster === cluster) point.cluster = null;
      atlas.clusters = atlas.clusters.filter((each) => each !== cluster);
      atlas.rejected.push(id);
    }
    chosenId = schema?.path;
    draw();
    open(chosen());
    fill(outcome, message);
    side.querySelector("[role=option][tabindex='0']")?.focus();
    refresh();
  }

  async function restore(event) {
    if (isSecondClick(event)) return;
    try {
      const { id, name } = await api.restore(atlas.rejected.at(-1));
      chosenId = id;
      fill(outcome, `Restored ${name}.`);
    } catch (error) {
      fill(outcome, failure(error));
    }
    refresh();
  }

  function scan() {
    wantsScan = true;
    fill(outcome, "Scanning…");
    refresh();
  }

  return view;
}

/** Gives each cluster a hue that it keeps, and each point its cluster in place of the id. */
function joined(atlas, hues) {
  for (const cluster of atlas.clusters) {
    cluster.hue = hues.get(cluster.id) ?? (250 + hues.size * GOLDEN_ANGLE) % 360;
    hues.set(cluster.id, cluster.hue);
  }
  for (const point of atlas.points) {
    point.cluster = atlas.clusters.find(({ id }) => id === point.cluster);
  }
  return atlas;
}

const schemaKey = (cluster) =>
  cluster && cluster.status !== "candidate" && `${cluster.id} ${cluster.size}`;

const broken = (problems) =>
  problems.length > 0 && [
    h("h2", "Broken schemas, which do not fire"),
    problems.map(({ path, cause }) => h("div.notice", noteLink({ path }), h("p", prose(cause)))),
  ];

const describe = ({ name, status, size, hue }) =>
  h(
    "div.row",
    h("i.swatch", { vars: { hue } }),
    h("span.name", name),
    status !== "candidate" && badge(status),
    h("span.figure.muted", { title: counted(size, "member") }, size),
  );

function scope({ points, point_count: total, clusters, cluster_count: count }) {
  const sample = points.length < total ? `A sample of ${number(points.length)} from ` : "";
  const best = clusters.length < count ? `; ${clusters.length} of ${number(count)} clusters` : "";
  return `${sample}${counted(total, "entry or note", "entries, sections and notes")}${best}.`;
}

const nothingToMap = () =>
  empty(
    "Nothing to map yet",
    "Notes that mean much the same will lie close together here.",
    'Add some Markdown to the vault, or run `cogvec remember "TEXT"`.',
  );

const stillEmbedding = () =>
  empty("The notes are still being embedded", "The map follows. Health shows how far that is.");

function guide(clusters) {
  if (!clusters.length) {
    const hint = "A candidate needs three texts on one topic, from at least two notes or days.";
    return empty("No clusters yet", hint);
  }
  return empty(
    "Choose a cluster",
    "A candidate is a topic that keeps coming up. Confirm it with a rule, and your agent is " +
      "told that rule when it applies.",
    "Near points mean much the same, but long distances mean nothing. Grey points are in no " +
      "listed cluster.",
  );
}
