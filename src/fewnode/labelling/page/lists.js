// The views beside the question: sure guesses, doubts, search and the history.

const HOW = { check: "check", grid: "confirmed", review: "reviewed", file: "from the file", start: "there at the start" };
const MILLISECONDS_BEFORE_SEARCH = 120;

const listLine = (node, remark) => nodeLine(withClasses(node), remark, () => openNode(node.row));
const linesOf = (view) => byId(view).querySelector(".lines");

function verdictOf({ status, classes, confidence, kind }) {
  if (status === "predicted") return `${classes.join(", ")}? ${percent(confidence)}`;
  return classes.join(", ") || (status === "skipped" ? status : (kind ?? ""));
}

const LISTS = {
  async confirm() {
    const choice = byId("confirm-class");
    const name = page.classes.has(choice.value) ? choice.value : (page.state.find ?? namedClasses()[0]?.name);
    choice.replaceChildren(...[...page.classes.keys()].map((each) => new Option(each, each, false, each === name)));
    const { nodes } = name === undefined ? { nodes: [] } : await call("sure", { name });
    const tile = (node) => {
      const box = Object.assign(element("input", ""), { type: "checkbox", checked: true, value: node.row });
      const facts = [node.name && node.id, node.confidence && percent(node.confidence)].filter(Boolean).join(" · ");
      return element("label", "tile", box, element("strong", "", node.name ?? node.id), element("span", "muted", node.about), element("span", "muted", facts));
    };
    byId("tiles").dataset.empty = "There are no guesses of this class yet.";
    byId("tiles").style.setProperty("--colour", classCalled(name).colour);
    byId("tiles").replaceChildren(...nodes.map(tile));
    countTicked();
  },

  async doubts() {
    const { nodes } = await call("doubts");
    refill(linesOf("doubts"), nodes.map((node) => listLine(node, `${verdictOf(node)} → ${node.doubt}?`)));
  },

  async search() {
    const query = byId("query").value;
    const { nodes, total } = query.trim() ? await call("search", { query }) : { nodes: [] };
    if (query !== byId("query").value) return;
    const shown = total > nodes.length ? `; the first ${nodes.length} are listed` : "";
    byId("found").textContent = total === undefined ? "" : `${counted(total, "node")}${shown}.`;
    refill(linesOf("search"), nodes.map((node) => listLine(node, verdictOf(node))));
  },

  async history(start = 0) {
    const { nodes, total } = await call("history", { start });
    const remark = (node) => {
      const was = node.was?.length && String(node.was) !== String(node.classes) && `was ${node.was.join(", ")}`;
      return [verdictOf(node), was || HOW[node.how]].filter(Boolean).join(" · ");
    };
    if (!start) linesOf("history").replaceChildren();
    linesOf("history").append(...nodes.map((node) => listLine(node, remark(node))));
    byId("older").hidden = start + nodes.length >= total;
  },
};

const tileRows = (selector) => [...byId("tiles").querySelectorAll(selector)].map((box) => Number(box.value));

function countTicked() {
  const ticked = tileRows(":checked").length;
  Object.assign(byId("confirm-all"), { disabled: !ticked, textContent: `Confirm ${ticked}` });
}

async function confirmTicked() {
  const [rows, unticked, name] = [tileRows(":checked"), tileRows("input:not(:checked)"), byId("confirm-class").value];
  if (!rows.length || !(await change("answer", { rows, unticked, classes: [name], how: "grid" }))) return;
  say(`Confirmed ${counted(rows.length, "node")} as ${name}.`);
  goTo(unticked.length ? "ask" : "confirm");
}

let searchTimer;
byId("query").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => LISTS.search().catch(report), MILLISECONDS_BEFORE_SEARCH);
};
byId("confirm-class").onchange = () => LISTS.confirm().catch(report);
byId("tiles").onchange = countTicked;
byId("confirm-all").onclick = confirmTicked;
byId("older").onclick = () => LISTS.history(linesOf("history").children.length).catch(report);
