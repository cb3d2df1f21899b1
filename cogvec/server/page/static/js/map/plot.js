// The scatter plot. The list beside it offers the same clusters to the keyboard.

import { fill, h, svg } from "../dom.js";
import { clipped } from "../format.js";
import { citation } from "../parts.js";
import { readNote } from "../reader.js";

const MARGIN = 44;
const MAX_LABELS = 30;

/** `hueOf` takes a cluster's id, and `onPick` is told one, or null for a click on nothing. */
export function plot({ points, clusters }, hueOf, onPick) {
  const picture = svg("svg", { role: "img", "aria-label": "Map of the vault" });
  const tip = h("div.tip", { hidden: "" });
  const element = h("div.plot", picture, tip);
  let chosen = null;

  function draw() {
    const { clientWidth: width, clientHeight: height } = element;
    const across = (share, room) => MARGIN + share * (room - 2 * MARGIN);
    const placed = points.map((p) => ({ ...p, x: across(p.x, width), y: across(p.y, height) }));
    const radius = points.length > 400 ? 3.5 : 5.5;
    const loose = placed.filter((point) => !point.cluster);
    const grouped = placed.filter((point) => point.cluster);
    fill(picture, [...loose, ...grouped].map((point) => dot(point, radius)), labels(grouped, width));
    highlight(chosen);
  }

  function dot(point, radius) {
    const { cluster } = point;
    return svg("circle", {
      cx: point.x,
      cy: point.y,
      r: cluster ? radius : radius * 0.75,
      "data-cluster": cluster,
      vars: cluster ? { hue: hueOf(cluster) } : {},
      onclick: () => (cluster && cluster !== chosen ? onPick(cluster) : readNote(point)),
      onpointerenter: () => explain(point),
      onpointerleave: () => (tip.hidden = true),
    });
  }

  /** Over each cluster's middle, unless a better one's label is there. */
  function labels(grouped, width) {
    const taken = [];
    return clusters.map(({ id, name }) => {
      const own = grouped.filter((point) => point.cluster === id);
      if (!own.length || taken.length >= MAX_LABELS) return null;
      const median = (axis) => own.map((p) => p[axis]).sort((a, b) => a - b)[own.length >> 1];
      const [text, middle] = [clipped(name, 24), { x: median("x"), y: median("y") }];
      const distance = (point) => Math.hypot(point.x - middle.x, point.y - middle.y);
      const anchor = own.reduce((a, b) => (distance(a) <= distance(b) ? a : b));
      const near = own.filter((p) => Math.hypot(p.x - anchor.x, p.y - anchor.y) < 45);
      const half = 3.6 * text.length;
      const x = Math.max(half, Math.min(anchor.x, width - half));
      const y = Math.min(...near.map((point) => point.y)) - 13;
      if (taken.some((o) => Math.abs(o.x - x) < o.half + half && Math.abs(o.y - y) < 16)) return null;
      taken.push({ x, y, half });
      return svg("text", { x, y, "data-cluster": id, vars: { hue: hueOf(id) }, onclick: () => onPick(id) }, text);
    });
  }

  function explain(point) {
    fill(tip, citation(point), h("p", point.gist)).hidden = false;
    const isLow = point.y + tip.offsetHeight + 16 > element.clientHeight;
    tip.style.left = `${Math.max(0, Math.min(point.x, element.clientWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${isLow ? point.y - tip.offsetHeight - 12 : point.y + 12}px`;
  }

  function highlight(id) {
    chosen = id;
    for (const mark of picture.children) {
      mark.classList.toggle("faded", Boolean(id) && mark.dataset.cluster !== id);
    }
  }

  picture.addEventListener("click", (event) => event.target === picture && onPick(null));
  new ResizeObserver(draw).observe(element);
  return { element, highlight };
}
