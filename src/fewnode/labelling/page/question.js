// The node to label, and the ways to answer.

const WHY = {
  typical: ["Typical", "It stands for a region that has no label yet."],
  doubt: ["Most useful", "It stands for many nodes that are still in doubt."],
  unseen: ["A new class?", "It is typical of a group that looks like none of the classes."],
  find: ["Best match", "Of the unlabelled nodes, it is the most like your examples."],
  check: ["Check", "Drawn at random to measure accuracy. The guess is hidden until you answer."],
  unticked: ["Unticked", "You took it out of the grid."],
  again: ["Undone", "Your answer was taken back."],
  any: ["At random", ""],
};
const DIGITS = [..."1234567890"];
const MOST_CHOICES = 24;
const MOST_MATCHES = 8;
// A fit that comes sooner than this still updates the guess. Later, the user may be about to accept it.
const MILLISECONDS_TO_SETTLE = 350;

// The card on show, when it came, the classes that it was drawn with, and those ticked for it.
const asking = { card: null, since: 0, classes: "", ticked: new Set(), matches: [], active: 0 };

function showQuestion() {
  const card = page.opened.at(-1) ?? page.state.question;
  const classes = JSON.stringify([...page.classes.keys(), page.state.multiLabel, page.state.find]);
  const isNew = !card || card.row !== asking.card?.row || card.why !== asking.card.why;
  const unsettled = performance.now() - asking.since < MILLISECONDS_TO_SETTLE || (!asking.card?.guess && card?.guess);
  const first = !asking.since;
  if (isNew) {
    Object.assign(asking, { since: performance.now(), ticked: new Set(card?.status === "given" ? card.classes : []) });
    clearTyping();
  }
  if (isNew || unsettled || classes !== asking.classes) {
    Object.assign(asking, { card, classes });
    const focused = byId("node").contains(document.activeElement);
    byId("node").replaceChildren(...(card ? nodeParts(card) : nothingToAsk()).filter(Boolean));
    if (isNew) byId("node").scrollTop = 0;
    if (focused || first) focusNode();
    showChoices();
  }
  byId("undo").disabled = !page.state.canUndo;
  updateMap();
}

function focusNode() {
  (page.classes.size || !asking.card ? byId("node") : byId("typed")).focus({ preventScroll: true });
}

function nothingToAsk() {
  const finished = !page.state.fitting && page.state.labels + page.state.skips >= page.state.nodes;
  const title = element("h2", "", finished ? "Every node has an answer" : "Choosing a question…");
  return [Object.assign(title, { id: "node-name" })];
}

function nodeParts(card) {
  const node = withClasses(card);
  const tally = (card.tally ?? []).map(([name, n]) => [classCalled(name), n]);
  const [badge, reason] = WHY[card.why] ?? [];
  const answered = { given: `Your answer: ${classNames(node)}`, skipped: "You skipped it" }[card.status];
  const name = card.name ?? card.id;
  const remark = (each) => (each.classes.length ? each.classes.join(", ") + (each.status === "given" ? "" : "?") : (each.kind ?? ""));
  const line = (each) => nodeLine(withClasses(each), remark(each), () => openNode(each.row), true);
  return [
    element(
      "p",
      "why",
      page.opened.length > 0 && button("link", goBack, "← Back"),
      (badge ?? answered) && element("span", card.why === "check" ? "badge check" : "badge", badge ?? answered),
      reason && element("span", "muted", reason),
    ),
    Object.assign(element("h2", name.length > 50 ? "long" : "", name), { id: "node-name" }),
    element("p", "muted", [card.name && card.id, card.kind].filter(Boolean).join(" · ")),
    card.doubt && doubtNote(node, classCalled(card.doubt), tally),
    cellList(card.cells.filter(([, text]) => text !== card.name && text !== card.kind)),
    ...titled("Sharing its neighbours", card.peers.map(line)),
    ...neighbourhood(card.links, tally, card.neighbours, line),
  ];
}

// Classes named by single characters are their own keys.
function keyedClasses() {
  const classes = namedClasses();
  const ownKeys = classes.every(({ name }) => /^\d$/.test(name));
  return classes.map((each, place) => ({ ...each, key: ownKeys ? each.name : DIGITS[place] }));
}

function showChoices() {
  const { card, ticked } = asking;
  const { multiLabel, find, none } = page.state;
  byId("answering").hidden = !card;
  if (!card) return;
  const chances = new Map(card.chances);
  const all = keyedClasses();
  const wanted = ({ name, key }) => all.length <= MOST_CHOICES || key || ticked.has(name) || chances.get(name) >= 0.05;
  const choice = ({ name, key, colour, about }) => {
    const [chance, guessed] = [chances.get(name) ?? 0, card.guess?.includes(name)];
    const made = button(
      guessed ? "choice guess" : "choice",
      () => choose(name),
      key && element("kbd", "", key),
      element("span", "name", ...dots([{ colour }]), name),
      chance >= 0.02 && element("span", "muted", percent(chance)),
      guessed && !ticked.size && element("kbd", "", "↵"),
    );
    made.style.setProperty("--colour", colour);
    made.style.setProperty("--chance", percent(chance));
    if (multiLabel) made.setAttribute("aria-pressed", ticked.has(name));
    return Object.assign(made, { title: about ?? "" });
  };
  refill(byId("choices"), all.filter(wanted).map(choice));
  const outside = (chances.get(none) ?? 0) + (card.other ?? 0);
  const refusal = find && all.length === 1 ? "Not this" : "None of these";
  byId("none").firstChild.textContent = outside >= 0.1 ? `${refusal} · ${percent(outside)}` : refusal;
  byId("none").lastChild.textContent = card.guess?.includes(none) && !ticked.size ? "- ↵" : "-";
  byId("none").hidden = !all.length;
  byId("done").hidden = !multiLabel;
  byId("done").disabled = !ticked.size && !card.guess;
  byId("typed").placeholder = all.length ? "Type any class, or a new one" : "What is this? Name its class and press Enter";
}

function choose(name) {
  if (!page.state.multiLabel || name === page.state.none) return answer([name]);
  asking.ticked.delete(page.state.none);
  if (!asking.ticked.delete(name)) asking.ticked.add(name);
  showChoices();
}

function finish() {
  const classes = page.state.multiLabel && asking.ticked.size ? [...asking.ticked] : asking.card.guess;
  if (classes) answer(classes);
}

async function answer(classes) {
  const { card } = asking;
  // Skipping a node that was opened to look at leaves its answer as it is.
  if (!classes.length && card.status === "given") return goBack();
  const wasOpened = page.opened.length > 0;
  const how = card.status === "given" ? "review" : "answer";
  const state = await change("answer", { rows: [card.row], classes, how }, () => (page.opened = []));
  if (!state) return;
  const guess = state.progress.lastCheck;
  const agreed = guess && guess.length === classes.length && guess.every((name) => classes.includes(name));
  const verdict = guess && classes.length ? ` The hidden guess was ${agreed ? "right." : `${guess.join(", ") || "no class"}.`}` : "";
  say(`${card.name ?? card.id}: ${classes.join(", ") || "skipped"}.`, element("strong", "", verdict));
  if (wasOpened) goTo(page.view);
  else focusNode();
}

async function undo() {
  if (!page.state.canUndo) return;
  const state = await change("undo", {}, () => (page.opened = []));
  if (!state) return;
  say("Took back the last step.");
  goTo(state.undone.length === 1 ? "ask" : page.view);
  if (state.undone.length === 1 && state.undone[0] !== state.question?.row) openNode(state.undone[0]);
}

function keyAction({ key, target }) {
  if (key === "Enter" && target.matches("button")) return null;
  if (key === "Enter" && !byId("confirm").hidden) return confirmTicked;
  if (byId("ask").hidden || !asking.card) return null;
  const keyed = keyedClasses().find((each) => each.key === key);
  if (keyed) return () => choose(keyed.name);
  const action = { Enter: finish, ArrowRight: () => answer([]), "-": () => answer([page.state.none]) }[key];
  // The key then goes on into the box.
  if (!action && /^\S$/u.test(key)) byId("typed").focus();
  return action;
}

// Type-ahead

function showMatches() {
  const typed = byId("typed").value.trim();
  const place = (name) => name.toLowerCase().indexOf(typed.toLowerCase());
  const names = typed ? [...page.classes.keys()].filter((name) => place(name) >= 0) : [];
  names.sort((a, b) => place(a) - place(b) || a.length - b.length);
  const isNew = typed && !names.some((name) => name.length === typed.length);
  asking.matches = [...names.slice(0, MOST_MATCHES), ...(isNew ? [typed] : [])];
  const option = (name, at) => {
    const made = element("li", "", page.classes.has(name) ? swatch([classCalled(name)], name) : `New class “${name}”`);
    made.setAttribute("role", "option");
    made.setAttribute("aria-selected", at === asking.active);
    return Object.assign(made, { id: `match-${at}`, onmousedown: (event) => event.preventDefault(), onclick: () => takeMatch(name) });
  };
  byId("matches").replaceChildren(...asking.matches.map(option));
  byId("matches").hidden = !typed;
  byId("typed").setAttribute("aria-expanded", Boolean(typed));
  byId("typed").setAttribute("aria-activedescendant", typed ? `match-${asking.active}` : "");
}

function clearTyping() {
  byId("typed").value = "";
  showMatches();
}

async function takeMatch(typed) {
  if (!page.state.multiLabel) return answer([typed]);
  const known = page.classes.has(typed);
  const state = known || (await change("add_class", { name: typed }));
  if (!state) return;
  clearTyping();
  choose(known ? typed : state.named);
  focusNode();
}

byId("typed").oninput = () => {
  asking.active = 0;
  showMatches();
};
byId("typed").onkeydown = (event) => {
  const { matches } = asking;
  const move = (by) => () => {
    asking.active = (asking.active + by + matches.length) % matches.length || 0;
    showMatches();
  };
  const action = {
    ArrowDown: move(1),
    ArrowUp: move(-1),
    Enter: () => matches.length && takeMatch(matches[asking.active]),
    Escape: () => (clearTyping(), byId("node").focus()),
  }[event.key];
  if (!action || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  action();
};
byId("done").onclick = finish;
byId("none").onclick = () => answer([page.state.none]);
byId("skip").onclick = () => answer([]);
byId("undo").onclick = undo;
