// The report. A node is known here by its place in the lists of `nodes`.
const data = JSON.parse(byId("data").textContent);
const { classes, statuses, nodes, reasons, shortlists } = data;

const PAGE = 12;
const REASON = {
  influence: "Labels that weighed most",
  similarity: "Most similar labels of its class",
  steps: "Nearest labels of its class",
};

const ranking = "rank" in nodes;
const nodeOf = new Map(nodes.id.map((id, i) => [id, i]));
const placeOf = new Map(data.map.nodes.map((i, place) => [i, data.map.xy[place]]));
const classOf = new Map(classes.map((each, rank) => [each.number, { ...each, rank, colour: colourAt(rank) }]));
const likelyOf = new Map(shortlists.doubted?.map((i, k) => [i, classOf.get(data.likely[k])]));
const view = { node: null, trail: [], opener: null, page: 0, matches: data.table };

const pairs = (flat) => Array.from({ length: flat.length / 2 }, (_, k) => flat.slice(2 * k, 2 * k + 2));
const statusOf = (i) => statuses[nodes.status[i]] ?? "absent";
const isJudged = (i) => ["predicted", "uncertain", "other"].includes(statusOf(i));
const about = (i) => nodes.columns.map(([, values]) => values[i]).filter(Boolean).join(" · ");
const sureness = (i) => (ranking ? -nodes.rank[i] : nodes.confidence[i]);

function nodeAt(i) {
  const ranked = ranking && isJudged(i) && [{ name: `#${count(nodes.rank[i])}`, colour: nodes.confidence[i] > 100 ? colourAt(0) : GREY }];
  const own = ranked || nodes.classes[i].map((number) => classOf.get(number)).sort((a, b) => b.rank - a.rank);
  return { id: nodes.id[i], name: nodes.name[i], kind: nodes.kind?.[i], status: statusOf(i), classes: own, links: nodes.links[i] };
}

function certainty(i) {
  if (!isJudged(i)) return statusOf(i) === "given" ? "given" : "";
  return ranking ? nodes.score[i].toFixed(3) : percent(nodes.confidence[i] / 1000);
}

const verdict = (i) => [classNames(nodeAt(i)), certainty(i)].filter(Boolean).join(" · ");
const lineOf = (i, remark = verdict(i), short = false) => nodeLine(nodeAt(i), remark, (event) => open(i, event.currentTarget), short);

// Classes and shortlists

function showClasses() {
  const largest = Math.max(1, classes[0].given + classes[0].predicted);
  const lines = classes.map(({ number, given, predicted, confidence }) => {
    const figure = count(given + predicted) + (predicted ? ` · ${percent(confidence)}` : "");
    const line = barLine(classOf.get(number), figure, (given + predicted) / largest, () => {
      byId("class").value = byId("class").value === line.value ? "" : line.value;
      filter();
    });
    return Object.assign(line, { value: number, title: `${count(given)} given, ${count(predicted)} predicted` });
  });
  byId("classes").append(...lines);
  byId("class").append(...classes.map(({ name, number }) => new Option(name, number)));
}

function showShortlists() {
  const remarks = {
    doubted: (i) => `${classNames(nodeAt(i))} → ${likelyOf.get(i).name}?`,
    unseen: (_, k) => `${percent(data.unseenShares[k])} of the nodes`,
  };
  for (const [name, list] of Object.entries(shortlists)) {
    byId(name).append(...list.map((i, k) => lineOf(i, remarks[name]?.(i, k))));
  }
}

// The table. The controls hold the filters, so what they show is what is applied.

let searchable;

function filter() {
  const query = byId("search").value.trim().toLowerCase();
  const words = query.split(/\s+/).filter(Boolean);
  const [label, status, order] = ["class", "status", "order"].map((id) => byId(id).value);
  if (query) searchable ??= nodes.id.map((id, i) => `${id} ${classNames(nodeAt(i))} ${about(i)}`.toLowerCase());
  const found = data.table.filter((i) => words.every((word) => searchable[i].includes(word)));
  view.matches = found.filter(
    (i) => (!label || nodes.classes[i].includes(Number(label))) && (!status || nodes.status[i] === Number(status)),
  );
  const exact = (i) => nodes.id[i].toLowerCase() === query;
  if (Number(order)) view.matches.sort((a, b) => isJudged(b) - isJudged(a) || order * (sureness(a) - sureness(b)));
  if (query) view.matches.sort((a, b) => exact(b) - exact(a));

  const hidden = found.length - view.matches.length;
  Object.assign(byId("unfilter"), { hidden: !hidden, textContent: `Show the ${count(hidden)} that the filters hide` });
  for (const line of byId("classes")?.children ?? []) line.setAttribute("aria-pressed", line.value === label);
  turnTo(0);
  drawMap(view.matches.length < data.table.length ? new Set(view.matches) : null);
  if (query && view.matches.length) show(view.matches[0]);
}

function turnTo(page) {
  view.page = page;
  const shown = view.matches.slice(page * PAGE, (page + 1) * PAGE);
  byId("rows").replaceChildren(...shown.map(tableRow));
  const last = page * PAGE + shown.length;
  const none = byId("unfilter").hidden ? "No node matches." : "No node passes the filters.";
  byId("found").textContent = last ? `${count(page * PAGE + 1)}–${count(last)} of ${count(view.matches.length)}.` : none;
  byId("previous").disabled = page === 0;
  byId("following").disabled = last >= view.matches.length;
}

function tableRow(i, place) {
  const node = nodeAt(i);
  // One stop for Tab; the arrow keys move from row to row.
  const opener = Object.assign(button("", null, node.id), { tabIndex: place ? -1 : 0 });
  const row = element(
    "tr",
    i === view.node ? "chosen" : "",
    element("td", "", opener),
    element("td", "muted about", about(i).slice(0, 200) || counted(node.links, "link")),
    element("td", "", swatch(node.classes, classNames(node))),
    element("td", "end", certainty(i)),
  );
  row.onclick = () => open(i, opener);
  row.onkeydown = (event) => {
    const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
    if (!next) return;
    event.preventDefault();
    next.querySelector("button").focus();
    show(next.node);
  };
  return Object.assign(row, { node: i });
}

// The panel: a node, and why it got its class

const panel = byId("detail");

function open(i, opener) {
  if (panel.contains(opener)) view.trail.push(view.node);
  else Object.assign(view, { trail: [], opener });
  show(i);
  panel.classList.add("open");
  panel.focus({ preventScroll: true });
}

function close() {
  panel.classList.remove("open");
  view.opener?.focus({ preventScroll: true });
}

function goBack() {
  show(view.trail.pop());
  panel.focus({ preventScroll: true });
}

function show(i) {
  view.node = i;
  for (const row of byId("rows").children) row.classList.toggle("chosen", row.node === i);
  const node = nodeAt(i);
  const tally = pairs(nodes.neighbourClasses[i]).map(([number, n]) => [classOf.get(number), n]);
  const chances = pairs(nodes.chances?.[i] ?? []).map(([number, chance]) => [classOf.get(number), chance / 1000]);
  const behind = isJudged(i) ? pairs(reasons?.pairs[i] ?? []) : [];
  const cells = nodes.columns.map(([name, values]) => [name, values[i]]).filter(([, text]) => text && text !== node.name);
  panel.replaceChildren(
    element("nav", "", view.trail.length > 0 && button("link", goBack, "← Back"), button("link close", close, "Close")),
    element("h2", "", node.name ?? node.id),
    element("p", "muted", node.name && node.id),
    element("p", "verdict", swatch(node.classes, verdict(i), node.status === "given")),
    likelyOf.has(i) ? doubtNote(node, likelyOf.get(i), tally) : "",
    cellList(cells),
    ...titled("Likeliest classes", isJudged(i) && !ranking ? chanceLines(chances, nodes.other[i] / 1000) : []),
    ...titled(REASON[reasons?.basis], behind.map(reasonLine)),
    ...neighbourhood(node.links, tally, nodes.neighbours[i], (other) => lineOf(other, classNames(nodeAt(other)), true)),
  );
  panel.scrollTop = 0;
  map.mark(placeOf.get(i), behind.map(([source]) => placeOf.get(nodeOf.get(reasons.ids[source]))).filter(Boolean));
}

function reasonLine([source, steps]) {
  const [id, distance] = [reasons.ids[source], reasons.distances[steps]];
  if (nodeOf.has(id)) return lineOf(nodeOf.get(id), distance);
  return element("div", "line", element("span", "id", id), element("span", "muted", distance));
}

// The map

const map = new NodeMap(byId("map"), {
  describe: ({ node }) => `${nodes.name[node] ?? nodes.id[node]}\n${verdict(node)}`,
  choose: ({ node }, event) => {
    open(node, null);
    // On a narrow screen the panel lies over the page, and must not cover the point.
    const covered = event.clientY + 40 - panel.getBoundingClientRect().top;
    if (getComputedStyle(panel).position === "fixed" && covered > 0) scrollBy(0, covered);
  },
});

function drawMap(matching) {
  const point = (i) => ({
    node: i,
    xy: placeOf.get(i),
    colour: nodeAt(i).classes[0]?.colour ?? GREY,
    strength: isJudged(i) ? nodes.confidence[i] / 1000 : 0,
    given: statusOf(i) === "given",
    dimmed: matching && !matching.has(i),
  });
  map.draw(data.map.nodes.map(point));
}

// Start

for (const status of [...new Set(data.table.map((i) => nodes.status[i]))].sort()) {
  byId("status").append(new Option(ranking && status ? "ranked" : statusWords(statuses[status]), status));
}
byId("controls").oninput = filter;
byId("controls").onsubmit = (event) => event.preventDefault();
byId("unfilter").onclick = () => {
  byId("class").value = byId("status").value = "";
  filter();
  byId("search").focus();
};
byId("previous").onclick = () => turnTo(view.page - 1);
byId("following").onclick = () => turnTo(view.page + 1);
panel.onkeydown = (event) => event.key === "Escape" && close();
if (ranking) byId("class").hidden = true;
else showClasses();
showShortlists();
filter();
show(view.matches.find((i) => isJudged(i) && nodes.links[i] && placeOf.has(i)) ?? data.table[0]);
// A browser may put back what the controls held, after the script has run.
addEventListener("pageshow", (event) => event.persisted || setTimeout(filter));
