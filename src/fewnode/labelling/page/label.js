// The server's state, the views, the dialogs and the keys.

// `opened` holds the nodes that were opened on top of the view, the shown one last.
const page = { state: null, view: "ask", opened: [], busy: false, error: null, lost: false, classes: new Map() };
const NONE_COLOUR = "#5d6575";

const classCalled = (name) => page.classes.get(name) ?? { name, colour: GREY };
const withClasses = (node) => ({ ...node, classes: node.classes.map(classCalled) });
const namedClasses = () => [...page.classes.values()].filter((each) => each.name !== page.state.none);
const say = (...parts) => byId("said").replaceChildren(...parts);

// Fill `parent` anew, and leave the focus where it was.
function refill(parent, children) {
  const at = [...parent.children].indexOf(document.activeElement);
  parent.replaceChildren(...children.filter(Boolean));
  parent.children[at]?.focus();
}

async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  const lost = !response || response.status === 403;
  if (lost !== page.lost) {
    page.lost = lost;
    showAlerts();
  }
  if (lost) throw new Error("That was not saved.");
  if (!response.ok) throw new Error(response.status === 400 ? (await response.json()).error : "The server failed. See its terminal.");
  return response;
}

async function call(name, fields = {}) {
  return (await request(`api/${name}`, { method: "POST", body: JSON.stringify(fields) })).json();
}

// One change at a time, so that no key falls on a node that has not been seen. Gives the new state.
async function change(name, fields, before = () => {}) {
  if (page.busy) return null;
  page.busy = true;
  try {
    const state = await call(name, fields);
    page.error = null;
    before(state);
    accept(state);
    return state;
  } catch (error) {
    report(error);
    return null;
  } finally {
    page.busy = false;
  }
}

function report(error) {
  const inDialog = document.querySelector("dialog[open] .warning");
  if (inDialog) Object.assign(inDialog, { hidden: false, textContent: error.message });
  else page.error = error.message;
  showAlerts();
}

function accept(state) {
  const previous = page.state;
  if (!previous || state.version >= previous.version) page.state = state;
  let rank = 0;
  const coloured = (each) => ({ ...each, colour: each.name === state.none ? NONE_COLOUR : colourAt(rank++) });
  page.classes = new Map(page.state.classes.map((each) => [each.name, coloured(each)]));
  if (page.state.news !== previous?.news && page.state.news) say(page.state.news);
  showHeader();
  showAlerts();
  showQuestion();
  showProgress();
  if (page.view === "doubts" && page.state.doubts !== previous.doubts) LISTS.doubts();
}

async function listen() {
  const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
  for (;;) {
    // A browser allows few connections to one server, so hidden tabs hold none.
    while (document.hidden && page.state) await pause(300);
    const state = await call("news", { after: page.state?.version ?? -1 }).catch(() => pause(2000));
    while (page.busy) await pause(5);
    if (state && state.version > (page.state?.version ?? -1)) accept(state);
  }
}

function showHeader() {
  const { file, labels, skips, doubts, trouble } = page.state;
  const done = counted(labels, "label") + (skips ? ` and ${counted(skips, "skip")}` : "");
  byId("saved").textContent = `${done} saved in ${file}${trouble ? ".history" : ""}`;
  Object.assign(byId("doubt-count"), { hidden: !doubts, textContent: doubts });
}

function showAlerts() {
  const { trouble, problem, file } = page.state ?? {};
  const texts = [
    page.lost && "The server has stopped. The answers so far are saved: run the same command again, and open the address that it prints.",
    page.error,
    trouble && `${trouble} Your answers are safe in ${file}.history, and go into ${file} as soon as they can.`,
    problem && `Your answers are saved, but no result could be made from them. ${problem}`,
  ].filter(Boolean);
  if (texts.join("") !== byId("alerts").textContent) refill(byId("alerts"), texts.map((text) => element("p", "warning", text)));
}

// Views

function showSection() {
  const shown = page.opened.length ? "ask" : page.view;
  for (const tab of byId("tabs").children) {
    tab.setAttribute("aria-current", tab.value === page.view);
    byId(tab.value).hidden = tab.value !== shown;
  }
}

function goTo(view) {
  Object.assign(page, { view, opened: [] });
  showSection();
  showQuestion();
  if (view === "ask") focusNode();
  else LISTS[view]().then(() => byId(view).querySelector("input, button:enabled:not([hidden])")?.focus(), report);
}

async function openNode(row) {
  try {
    page.opened.push(await call("card", { row }));
  } catch (error) {
    return report(error);
  }
  showSection();
  showQuestion();
  focusNode();
}

function goBack() {
  if (!page.opened.pop()) return goTo("ask");
  if (!page.opened.length) return goTo(page.view);
  showQuestion();
  focusNode();
}

// Dialogs

function openDialog(id) {
  byId(id).querySelector(".warning").hidden = true;
  byId(id).showModal();
}

async function changeAndClose(name, fields) {
  if (!(await change(name, fields))) return;
  document.querySelector("dialog[open]")?.close();
  goTo(page.view);
}

function editClass({ name, given }) {
  const [input, rename] = [byId("class-name"), byId("class-rename")];
  const others = [...page.classes.keys()].filter((other) => other !== name);
  byId("class-title").textContent = name;
  byId("class-names").replaceChildren(...others.map((other) => new Option(other)));
  input.value = name;
  input.oninput = () => {
    const merges = others.some((other) => other.toLowerCase() === input.value.trim().toLowerCase());
    rename.textContent = merges ? "Merge" : "Rename";
  };
  input.oninput();
  rename.onclick = () => changeAndClose("rename_class", { name, to: input.value });
  byId("class-remove").hidden = given > 0;
  byId("class-remove").onclick = () => changeAndClose("remove_class", { name });
  byId("class-find").onclick = () => {
    page.view = "ask";
    changeAndClose("configure", { find: name });
  };
  openDialog("class-dialog");
  input.select();
}

function showOptions() {
  const { kinds, kind, multiLabel } = page.state;
  byId("several").checked = multiLabel;
  byId("kind-choice").hidden = !kinds.length;
  byId("kind").replaceChildren(...["all", ...kinds].map((name) => new Option(name, name, false, name === (kind ?? "all"))));
  openDialog("options-dialog");
}

function showExports() {
  const { fitted, ranked, savable, file } = page.state;
  const offers = [
    ranked && ["ranking.csv", "The unlabelled nodes, the most like the hunted class first"],
    ranked && ["ranking.html", "A report of that ranking"],
    fitted && ["classes.csv", "A class and a confidence for every node"],
    fitted && ["report.html", "One page to look at and to pass on"],
    fitted && savable && ["model.zip", "Unpack it for fewnode predict. It holds a copy of the graph"],
  ];
  const line = ([name, about]) =>
    button("line", () => download(name), element("strong", "", name), element("span", "link", "Download"), element("span", "muted below", about));
  refill(byId("exports"), offers.filter(Boolean).map(line));
  byId("export-note").textContent = `Your answers are already in ${file}, which any command takes as --labels.`;
  openDialog("export-dialog");
}

async function download(name) {
  byId("export-note").textContent = `Making ${name}…`;
  try {
    const href = URL.createObjectURL(await (await request(`export/${name}`)).blob());
    Object.assign(element("a", ""), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    byId("export-note").textContent = `Downloaded ${name}.`;
  } catch (error) {
    byId("export-note").textContent = "";
    report(error);
  }
}

// Keys

function pressKey(event) {
  const { key, target } = event;
  if (!page.state || event.repeat || event.altKey || document.querySelector("dialog[open]")) return;
  const writing = target.matches("select, input:not([type=checkbox])");
  let action;
  if (event.ctrlKey || event.metaKey) action = key === "z" && !writing && undo;
  else if (key === "Escape") action = goBack;
  else if (!writing) action = { "/": () => goTo("search"), "?": showOptions, ArrowLeft: undo }[key] ?? keyAction(event);
  if (!action) return;
  event.preventDefault();
  action();
}

const onEnter = (id, action) => (byId(id).onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), action()));

for (const tab of byId("tabs").children) tab.onclick = () => goTo(tab.value);
for (const close of document.querySelectorAll("dialog .close")) close.onclick = () => close.closest("dialog").close();
byId("open-options").onclick = showOptions;
byId("open-export").onclick = showExports;
byId("several").onchange = async ({ target }) => {
  await change("configure", { multi_label: target.checked });
  target.checked = page.state.multiLabel;
};
byId("kind").onchange = ({ target }) => change("configure", { kind: target.value });
byId("add-class").onclick = async () => {
  if (await change("add_class", { name: byId("new-class").value })) byId("new-class").value = "";
};
onEnter("new-class", () => byId("add-class").click());
onEnter("class-name", () => byId("class-rename").click());
addEventListener("keydown", pressKey);
showSection();
listen();
