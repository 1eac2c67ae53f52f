// What moves as the user works: the map, the classes' sizes and the accuracy.

const CURVE = { width: 420, height: 104, left: 30, bottom: 15, top: 5 };
const JOINED_ON_MAP = 12;
// The mean of fewer checks than this jumps about too much to be drawn.
const CHECKS_BEFORE_CURVE = 4;
// What the map and its mark were last drawn for.
const mapped = { busy: false, scatter: "", mark: "" };

const map = new NodeMap(byId("map"), {
  describe: ({ name, verdict }) => `${name}\n${verdict}`.trim(),
  choose: ({ row }) => openNode(row),
});

function showProgress() {
  const { nodes, kind, fitting, changed, find } = page.state;
  byId("map-title").textContent = kind ? `${kind}: ${counted(nodes, "node")}` : counted(nodes, "node");
  const moved = changed === null ? "" : `${count(changed)} just changed class`;
  Object.assign(byId("changed"), { textContent: fitting ? "learning…" : moved, className: changed && !fitting ? "key some" : "key" });
  showClassSizes();
  refill(byId("figures"), find ? huntFigures() : accuracyFigures());
}

function showClassSizes() {
  const classes = [...page.classes.values()];
  const largest = Math.max(1, ...classes.map((each) => each.given + each.predicted));
  const line = (each) => {
    const size = each.given + each.predicted;
    const made = barLine(each, `${count(each.given)} · ${count(size)}`, size / largest, () => editClass(each));
    return Object.assign(made, { title: "Rename, merge or find more" });
  };
  refill(byId("classes"), classes.map(line));
}

// One request at a time, until the map shows the latest state.
async function updateMap() {
  if (mapped.busy) return;
  const { card } = asking;
  const scatter = JSON.stringify([page.state.fit, [...page.classes.keys()]]);
  // The place of a check would give its guess away.
  const near = card && card.why !== "check" ? [card, ...card.peers, ...card.neighbours].slice(0, JOINED_ON_MAP + 1) : [];
  const rows = near.map(({ row }) => row);
  if (scatter === mapped.scatter && String(rows) === mapped.mark) return;
  mapped.busy = true;
  try {
    const nodes = scatter !== mapped.scatter && (await call("scatter"));
    const [xy, ...joined] = await call("places", { rows });
    if (nodes) map.glide(pointsOf(nodes));
    map.mark(xy, joined);
  } catch (error) {
    if (!page.lost) report(error);
  }
  Object.assign(mapped, { busy: false, scatter, mark: String(rows) });
  updateMap();
}

function pointsOf({ rows, xy, names, given, classNames, classes, strength }) {
  const labelled = new Set(given.map(({ row }) => row));
  const points = rows.map((row, at) => {
    const guess = classNames[classes[at]];
    const sureness = classNames.length ? strength[at] / 100 : 0.5;
    return { row, xy: xy[at], name: names[at], verdict: guess ? `${guess}?` : "", colour: classCalled(guess).colour, strength: sureness };
  });
  const ring = (node) => ({ ...node, name: node.name ?? node.id, verdict: node.classes.join(", "), colour: classCalled(node.classes[0]).colour, given: true });
  return [...points.filter(({ row }) => !labelled.has(row)), ...given.map(ring)];
}

function measure(figure, words, className = "") {
  return element("div", className, element("dt", "", words), element("dd", "", figure));
}

function aim(title, words, settings) {
  byId("progress-title").textContent = title;
  Object.assign(byId("aim"), { hidden: !words, textContent: words });
  byId("aim").onclick = async () => (await change("configure", settings)) && goTo("ask");
}

function huntFigures() {
  const { find, progress } = page.state;
  aim(`Finding ${find}`, "Stop finding", { find: null });
  const { given } = classCalled(find);
  if (!given) return [element("p", "muted", "Label one example, perhaps from Search. The nodes most like it then come first.")];
  const hits = `${progress.hits.filter(Boolean).length} of ${progress.hits.length}`;
  return [element("dl", "measures", measure(count(given), "found", "lead"), progress.hits.length > 0 && measure(hits, "of your latest answers"))];
}

function accuracyFigures() {
  const { fitted, onlyChecks, multiLabel, progress } = page.state;
  const { now, measured, gain, more } = progress;
  aim(multiLabel ? "F1" : "Accuracy", fitted && (onlyChecks ? "Back to useful questions" : "Ask only checks"), { only_checks: !onlyChecks });
  if (!fitted) return [element("p", "muted", "Once two classes have a label, every answer teaches the whole graph.")];
  const [, low, mean, high] = measured.at(-1) ?? [];
  const checked = measured.length
    ? measure(`${Math.round(100 * low)}–${percent(high)}`, `${percent(mean)} in ${counted(measured.length, "check")}`, "lead")
    : measure("–", "no checks yet");
  checked.title = "A 90% interval, which holds whenever you choose to stop";
  const figures = element(
    "dl",
    "measures",
    checked,
    now && measure(percent(now), "the model expects"),
    now && measure(`+${(100 * gain).toFixed(gain < 0.03 ? 1 : 0)}`, `points from ${more} more`),
  );
  return [figures, progress.expected.length + measured.length > 1 && learningCurve(progress)];
}

function learningCurve({ expected, measured, gain, more }) {
  const { width, height, left, bottom, top } = CURVE;
  const latest = expected.at(-1);
  const ahead = latest ? [latest, [latest[0] + more, latest[1] + gain]] : [];
  const labels = [...expected, ...measured, ...ahead].map(([n]) => n);
  const [first, last] = [Math.min(...labels), Math.max(...labels)];
  const floor = Math.min(0.5, ...expected.map(([, value]) => value), measured.at(-1)?.[1] ?? 1) < 0.5 ? 0 : 0.5;
  const x = (n) => left + ((n - first) / (last - first || 1)) * (width - left - 2);
  const y = (value) => top + ((1 - Math.max(value, floor)) / (1 - floor)) * (height - top - bottom);
  const path = (className, points) => shape("polyline", { class: className, points: points.map(([n, value]) => [x(n), y(value)]).join(" ") });
  const column = (at) => measured.slice(CHECKS_BEFORE_CURVE).map((each) => [each[0], each[at]]);
  const level = (value) => [path("grid", [[first, value], [last, value]]), shape("text", { x: 0, y: y(value) + 3 }, percent(value))];
  const tick = (n, anchor, words) => shape("text", { x: x(n), y: height - 1, "text-anchor": anchor }, words);
  return shape(
    "svg",
    { class: "curve", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Learning curve: the expected and the measured accuracy, by the number of labels" },
    ...[floor, (1 + floor) / 2, 1].flatMap(level),
    path("band", [...column(1), ...column(3).reverse()]),
    path("measured", column(2)),
    path("expected", expected),
    path("ahead", ahead),
    tick(first, "start", count(first)),
    tick(last, "end", counted(last, "label")),
  );
}
