// Where each cluster's name goes.

import { clipped } from "../format.js";

const LETTER = 7.6;
const LINE = 15;
const REACH = 60; // from a cluster's centre to the points that its label must clear

/** For each cluster, the first free side of its centre. Earlier clusters choose first. */
export function placeLabels(clusters, points, width, height) {
  const placed = [];
  for (const cluster of clusters) {
    const own = points.filter((point) => point.cluster === cluster);
    if (!own.length) continue;
    const text = clipped(cluster.name, 24);
    const half = (LETTER * text.length) / 2;
    const covers = (spot, other, margin, rise) =>
      Math.abs(spot.x - other.x) < half + margin && Math.abs(spot.y - other.y) < rise;
    const hidden = (spot) => points.filter((p) => p.cluster && covers(spot, p, 4, 11)).length;
    const [best] = sides(own, half)
      .filter(({ x, y }) => x > half && x < width - half && y > LINE && y < height - LINE)
      .filter((spot) => !placed.some((label) => covers(spot, label, label.half, LINE)))
      .sort((a, b) => hidden(a) - hidden(b));
    if (best) placed.push({ ...best, half, text, cluster });
  }
  return placed;
}

function sides(own, half) {
  const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
  const spread = (point) => own.reduce((sum, other) => sum + distance(point, other), 0);
  const centre = own.reduce((a, b) => (spread(a) <= spread(b) ? a : b));
  const near = own.filter((point) => distance(point, centre) < REACH);
  const [xs, ys] = [near.map((point) => point.x), near.map((point) => point.y)];
  return [
    { x: centre.x, y: Math.min(...ys) - LINE },
    { x: centre.x, y: Math.max(...ys) + LINE },
    { x: Math.max(...xs) + half + 8, y: centre.y },
    { x: Math.min(...xs) - half - 8, y: centre.y },
  ];
}
