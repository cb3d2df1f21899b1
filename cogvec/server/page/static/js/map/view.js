// The vault on a plane, where candidates are read and judged.

import { keep } from "../address.js";
import { api } from "../api.js";
import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { listbox } from "../listbox.js";
import { badge, empty, load, prose } from "../parts.js";
import { candidateDetail, schemaDetail } from "./cluster.js";
import { plot } from "./plot.js";

const GOLDEN_ANGLE = 137.5;

export function mapView(params) {
  const view = h("div.view.map");
  const hues = new Map(); // kept across verdicts, so that no other cluster changes its colour
  const hueOf = (id) => hues.get(id) ?? hues.set(id, (250 + hues.size * GOLDEN_ANGLE) % 360).get(id);

  async function redraw(message, id) {
    await load(view, api.map(), (atlas) => render(atlas, id, message));
    view.querySelector("[role=option][tabindex='0']")?.focus();
  }

  function render(atlas, wanted, message) {
    if (!atlas.points.length) {
      return empty(
        "Nothing to map yet",
        "Notes that mean much the same will lie close together here.",
        "Add some Markdown to the vault, or run `cogvec remember`.",
      );
    }
    const { clusters } = atlas;
    const placeOf = (id) => clusters.findIndex((cluster) => cluster.id === id);
    const detail = h("div.detail.scroll.padded");
    const picture = plot(atlas, hueOf, (id) => list.choose(placeOf(id)));
    const enter = () => detail.querySelector("input, textarea")?.focus();
    const list = listbox("Clusters", clusters, describe, open, enter);
    let candidates;

    function open(cluster) {
      keep("map", { cluster: cluster?.id });
      picture.highlight(cluster?.id ?? null);
      if (!cluster) return load(detail, Promise.resolve(), () => guide(clusters));
      if (cluster.status !== "candidate") {
        return load(detail, api.schema(cluster.name), (schema) => schemaDetail(schema, redraw));
      }
      return load(detail, (candidates ??= api.candidates()), (all) => {
        const found = all.find(({ id }) => id === cluster.id);
        if (found) return candidateDetail(found, redraw);
        return empty("This candidate is gone", "The notes have changed. Reload the page.");
      });
    }

    list.choose(placeOf(wanted));
    return [
      h("aside.scroll", h("h2", "Clusters"), list.element),
      h("div.canvas", picture.element, h("footer", h("span.muted", scope(atlas)), h("b", { role: "status" }, message))),
      detail,
    ];
  }

  const describe = ({ id, name, status, size }) =>
    h(
      "div.row",
      h("i.swatch", { vars: { hue: hueOf(id) } }),
      h("span.name", name),
      status !== "candidate" && badge(status),
      h("span.figure.muted", { title: counted(size, "member") }, size),
    );

  const waiting = "Clustering the vault. A large one that has changed can take a minute…";
  load(view, api.map(), (atlas) => render(atlas, params.cluster), waiting);
  return view;
}

function scope({ points, point_count: total, clusters, cluster_count: count }) {
  const sample = points.length < total ? `A sample of ${number(points.length)} from ` : "";
  const more = `, and ${clusters.length} of ${number(count)} clusters; \`cogvec schema scan\` lists all`;
  const what = counted(total, "entry or note", "entries, sections and notes");
  return prose(`${sample}${what}${clusters.length < count ? more : ""}.`);
}

function guide(clusters) {
  if (!clusters.length) {
    return empty("No clusters yet", "A candidate needs at least three texts on one topic, from two notes or days.");
  }
  return empty(
    "Choose a cluster",
    "A candidate is a topic that keeps coming up. Confirm it with a rule, and your agent is told that rule whenever it applies.",
    "Near points mean much the same; far distances mean nothing. Grey points are in no listed cluster.",
  );
}
