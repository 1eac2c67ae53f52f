"use strict";
// The parts that the report and the labelling page share.
// Users' text reaches a page only as text nodes, never as markup.
//
// A class is {name, colour}. A node is {id, name, kind, status, classes, links}.

const GREY = "#9aa1ad";
const PALETTE = ["#3f6fdc", "#f08a24", "#22a06b", "#dc4458", "#9560d6", "#17a9c4", "#c9a312", "#e672b8", "#8c6141", "#7fae2e"];
const STATUS_WORDS = { no_evidence: "no evidence", other: "none of these", absent: "not classified" };
const NEIGHBOURS_AT_FIRST = 10;
const LONG_CELL = 90;

const byId = (id) => document.getElementById(id);
const count = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const colourAt = (rank) => PALETTE[rank] ?? `hsl(${(rank * 137.5) % 360} 58% ${[36, 52, 66][rank % 3]}%)`;
const statusWords = (status) => STATUS_WORDS[status] ?? status;
const classNames = (node) => node.classes.map((each) => each.name).join(", ") || (node.status === "absent" && node.kind) || statusWords(node.status);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function painted(className, colour, style = {}) {
  const made = element("i", className);
  Object.assign(made.style, { background: colour, ...style });
  return made;
}

function dots(classes, given = false) {
  const colours = classes.length ? classes.slice(0, 4).map((each) => each.colour) : [GREY];
  return colours.map((colour) => painted(given ? "dot given" : "dot", colour));
}

const swatch = (classes, text, given) => element("span", "", ...dots(classes, given), text);
const titled = (title, lines) => (lines.length ? [element("h3", "", title), element("div", "lines", ...lines)] : []);

function barLine(each, figure, share, onclick) {
  const bar = painted("bar", each.colour, { width: `${Math.max(100 * share, 1)}%` });
  const parts = [swatch([each], each.name), element("span", "muted", figure), bar];
  return onclick ? button("line", onclick, ...parts) : element("div", "line", ...parts);
}

// A node by its name, with its id, which is never cut. In a `short` line the name has to do.
function nodeLine(node, remark, onclick, short = false) {
  const first = swatch(node.classes, node.name ?? node.id, node.status === "given");
  if (!node.name) first.className = "id";
  if (short) return button("line", onclick, first, element("span", "muted", remark));
  const facts = element("span", "muted below id", [node.name && node.id, remark].filter(Boolean).join(" · "));
  return button("line whole", onclick, first, facts);
}

function cellList(cells) {
  const entry = ([name, text]) => {
    const size = text.length > LONG_CELL ? "long" : "";
    return [element("dt", size, name), element("dd", size, text)];
  };
  return element("dl", "cells", ...cells.flatMap(entry));
}

// `chances` are [class, chance], and `other` is the chance of a class that has no label.
function chanceLines(chances, other) {
  const all = [...chances, [{ name: "a class with no label", colour: GREY }, other]];
  const likely = all.filter(([, chance]) => chance >= 0.02).sort((a, b) => b[1] - a[1]);
  return likely.map(([each, chance]) => barLine(each, percent(chance), chance));
}

// `tally` holds [class, how many neighbours have it].
function doubtNote(node, likely, tally) {
  const agreeing = tally.find(([each]) => each === likely)?.[1];
  const why = agreeing ? `, and ${count(agreeing)} of its ${counted(node.links, "neighbour")} ${agreeing === 1 ? "is" : "are"} too` : "";
  const text = ` It is labelled ${classNames(node)}, but judged by the other labels it looks like ${likely.name}${why}.`;
  return element("p", "warning doubt", element("strong", "", "Doubted."), text);
}

function neighbourhood(links, tally, neighbours, lineOf) {
  if (!links) return [element("h3", "", "No neighbours")];
  const list = element("div", "lines neighbours", ...neighbours.slice(0, NEIGHBOURS_AT_FIRST).map(lineOf));
  const unlisted = links > neighbours.length && element("p", "muted", `${count(links - neighbours.length)} more are not listed.`);
  const more = button("link", () => {
    list.append(...neighbours.slice(NEIGHBOURS_AT_FIRST).map(lineOf));
    list.children[NEIGHBOURS_AT_FIRST].focus();
    more.replaceWith(unlisted || "");
  }, `Show ${count(neighbours.length - NEIGHBOURS_AT_FIRST)} more`);
  return [
    element("h3", "", counted(links, "neighbour")),
    tally.length > 0 && element("div", "mix", ...tally.map(([each, n]) => painted("", each.colour, { flex: n }))),
    tally.length > 0 && element("p", "tally muted", ...tally.map(([each, n]) => swatch([each], `${each.name} ${count(n)}`))),
    list,
    neighbours.length > NEIGHBOURS_AT_FIRST ? more : unlisted,
  ].filter(Boolean);
}

// A scatter of points {xy, colour, strength, given, dimmed}, with a mark on one of them.
class NodeMap {
  static MARGIN = 12;
  static REACH = 14;
  static GLIDE_MILLISECONDS = 450;

  constructor(frame, { describe, choose }) {
    this.canvas = element("canvas", "");
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", "Map of the nodes, coloured by class");
    [this.ripples, this.marks] = [0, 1].map(() => shape("svg", { "aria-hidden": true }));
    const tip = Object.assign(element("div", "tip"), { hidden: true });
    frame.append(this.canvas, this.ripples, this.marks, tip);
    this.points = [];

    this.canvas.onmousemove = (event) => {
      const point = this.pointUnder(event);
      tip.hidden = !point;
      this.canvas.style.cursor = point ? "pointer" : "";
      if (!point) return;
      tip.textContent = describe(point);
      tip.style.left = `${Math.max(0, Math.min(event.offsetX + 14, frame.clientWidth - 260))}px`;
      tip.style.top = `${event.offsetY + 14}px`;
    };
    this.canvas.onmouseleave = () => (tip.hidden = true);
    this.canvas.onclick = (event) => {
      const point = this.pointUnder(event);
      if (point) choose(point, event);
    };
    new ResizeObserver(() => {
      this.draw(this.points);
      this.mark(this.marked, this.joined);
    }).observe(frame);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw(this.points);
  }

  position([x, y]) {
    return [NodeMap.MARGIN + x * (this.width - 2 * NodeMap.MARGIN), NodeMap.MARGIN + y * (this.height - 2 * NodeMap.MARGIN)];
  }

  draw(points) {
    const { canvas } = this;
    Object.assign(this, { points, width: canvas.clientWidth, height: canvas.clientHeight });
    Object.assign(canvas, { width: this.width * devicePixelRatio, height: this.height * devicePixelRatio });
    this.radius = Math.min(6, Math.max(1.8, 0.24 * Math.sqrt((this.width * this.height) / points.length)));
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const disc = (point, radius, opacity) => {
      Object.assign(pen, { globalAlpha: point.dimmed ? 0.07 : opacity, fillStyle: point.colour });
      pen.beginPath();
      pen.arc(...this.position(point.xy), radius, 0, 2 * Math.PI);
      pen.fill();
    };
    for (const point of points) if (!point.given) disc(point, this.radius, 0.22 + 0.66 * point.strength);
    const given = points.filter((point) => point.given);
    const crowded = given.length > 200;
    Object.assign(pen, { strokeStyle: getComputedStyle(canvas).color, lineWidth: crowded ? 1 : 1.6 });
    for (const point of given) {
      disc(point, this.radius + (crowded ? 0 : 2), 1);
      pen.stroke();
    }
  }

  // A ring around the place `xy`, with lines to the places `joined`.
  mark(xy, joined = []) {
    Object.assign(this, { marked: xy, joined });
    if (!xy || !this.width) return this.marks.replaceChildren();
    const [cx, cy] = this.position(xy);
    const d = joined.map((other) => `M${cx},${cy}L${this.position(other)}`).join("");
    this.marks.replaceChildren(
      shape("path", { d, opacity: 0.45 }),
      shape("circle", { cx, cy, r: this.radius + 7, "stroke-width": 2.5 }),
    );
  }

  // Move to `points` from where the same rows were, and ring those that changed colour.
  glide(points) {
    const before = new Map(this.points.map((point) => [point.row, point]));
    const from = points.map((point) => before.get(point.row) ?? point);
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches || points.every(({ xy }, at) => xy[0] === from[at].xy[0]);
    const start = performance.now();
    const frame = () => {
      const left = still ? 0 : Math.max(0, 1 - (performance.now() - start) / NodeMap.GLIDE_MILLISECONDS) ** 2;
      this.draw(points.map((point, at) => ({ ...point, xy: point.xy.map((to, axis) => to + left * (from[at].xy[axis] - to)) })));
      if (left) this.frame = requestAnimationFrame(frame);
      else this.ripple(points.filter(({ colour }, at) => colour !== from[at].colour));
    };
    cancelAnimationFrame(this.frame);
    frame();
  }

  ripple(points) {
    const ring = ({ xy, colour }) => {
      const [cx, cy] = this.position(xy);
      return shape("circle", { cx, cy, r: this.radius + 1, stroke: colour, class: "ripple" });
    };
    this.ripples.replaceChildren(...points.slice(0, 80).map(ring));
  }

  pointUnder({ offsetX, offsetY }) {
    let [found, nearest] = [null, NodeMap.REACH];
    for (const point of this.points) {
      const [x, y] = this.position(point.xy);
      const distance = Math.hypot(x - offsetX, y - offsetY) - (point.given ? 3 : 0);
      if (distance < nearest) [found, nearest] = [point, distance];
    }
    return found;
  }
}
