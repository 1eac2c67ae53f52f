import json
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import fewnode
from fewnode.core.prediction import Review
from fewnode.methods.explain import explain

MARKUP = "</script><script>errors.push('ran')</script><img src=x onerror=errors.push('ran')>"
CLASSES = ("<b>bold</b>", 'it\'s "quoted" & 中文', "plain")


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text("utf-8"))[1])


@pytest.fixture(scope="module")
def fitted(planted):
    graph, classes = planted()
    ids = [*(f"n{row}" for row in range(89)), MARKUP]
    columns = pa.table({MARKUP: [f"title {row}" for row in range(89)] + [MARKUP], "email": ["private"] * 90})
    graph = replace(fewnode.Graph.from_arrays(graph.adjacency, graph.features, ids=ids), columns=columns)
    labels = {ids[row]: CLASSES[name] for name in range(3) for row in np.flatnonzero(classes == name)[:2]}
    return fewnode.fit(graph.select(ignore=["email"]), labels)


@pytest.fixture(scope="module")
def page(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    review = Review((MARKUP,), {int(fitted.task.labels.rows[0]): 1}, margin=0.5)
    fewnode.write_report(fitted, path, replace(fitted.predict(), review=review))
    return path


@pytest.fixture(scope="module")
def seen(page, browse):
    return browse(
        page,
        """
        const seen = { header: one("header").textContent, classes: texts("#classes .line > :first-child") };
        seen.firstPage = texts("#rows td:first-child");
        one("#following").click();
        seen.secondPage = texts("#rows td:first-child");
        for (const id of ["next", "uncertain", "doubted"]) seen[id] = texts(`#${id} .line > :first-child`);
        seen.doubt = one("#doubted").textContent;

        const canvas = one("#map");
        const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
        seen.painted = pixels.filter((value, at) => at % 4 === 3 && value).length;
        const [box, [x, y]] = [canvas.getBoundingClientRect(), positions[30]];
        canvas.dispatchEvent(new MouseEvent("click", { clientX: box.x + x, clientY: box.y + y }));
        seen.clickMissedBy = Math.hypot(positions[view.node][0] - x, positions[view.node][1] - y);

        enter("#search", "TITLE 77", "input");
        seen.found = texts("#rows td:first-child");
        seen.reasons = texts("#detail button > :first-child");
        seen.detail = one("#detail").textContent;
        enter("#search", "onerror", "input");
        seen.markup = [one("#rows td").textContent, one("#detail h2").firstChild.textContent];
        seen.injected = document.querySelectorAll("img, b").length;

        enter("#search", "", "input");
        enter("#order", "1", "change");
        seen.leastCertain = one("#rows td").textContent;
        one("#classes .line").click();
        seen.filtered = texts("#rows td:nth-child(3)");
        enter("#status", "0", "change");
        seen.given = one("#found").textContent;
        return seen;
        """,
    )


def test_the_page_shows_the_classes_the_expected_accuracy_and_a_map(seen, fitted):
    assert sorted(seen["classes"]) == sorted(CLASSES)
    predicted = fitted.predict().to_frame().query("status == 'predicted'")
    assert re.search(rf"{predicted.confidence.mean():.0%}\s+expected accuracy", seen["header"])
    assert seen["painted"] > 2000
    assert seen["clickMissedBy"] < 5


def test_the_table_pages_searches_sorts_and_filters(seen, fitted):
    assert seen["firstPage"] + seen["secondPage"] == [f"n{row}" for row in range(24)]
    assert seen["found"] == ["n77"]
    confidence = fitted.predict().to_frame().set_index("node").confidence
    assert confidence[seen["leastCertain"]] == pytest.approx(confidence.min(), abs=1e-3)
    assert set(seen["filtered"]) == {seen["classes"][0]}
    assert seen["given"] == "1–2 of 2."


def test_a_node_shows_why_it_got_its_class(seen, fitted):
    assert seen["reasons"] == explain(fitted, np.array([77])).to_frame().source.tolist() != []
    neighbours = fitted.predict_rows(fitted.prepared.graph.adjacency[[77]].indices).to_frame()
    commonest = neighbours.label.value_counts()
    assert f"Its neighbours' classes{commonest.index[0]}{commonest.iloc[0]}" in seen["detail"]


def test_the_shortlists(seen, fitted):
    frame = fitted.predict().to_frame().set_index("node")
    assert frame.status[seen["next"]].tolist() == ["predicted"] * 8
    assert seen["uncertain"][0] == frame.confidence.idxmin()
    assert seen["doubted"] == [frame.index[fitted.task.labels.rows[0]]]
    assert f"→ {fitted.task.labels.classes[1]}?" in seen["doubt"]


def test_markup_in_ids_classes_and_columns_stays_text(seen):
    assert seen["markup"] == [MARKUP, MARKUP]
    assert MARKUP in seen["header"]
    assert seen["injected"] == 0


def test_the_page_names_no_address_and_no_ignored_cell(page):
    assert not re.search(r"https?://|href=|url\(|private", page.read_text("utf-8"))


def test_a_large_graph_is_sampled_and_the_page_says_so(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr("fewnode.report.page.MOST_IN_TABLE", 60)
    monkeypatch.setattr("fewnode.report.page.MOST_ON_MAP", 20)
    fewnode.write_report(fitted, tmp_path / "report.html")
    text, data = (tmp_path / "report.html").read_text("utf-8"), data_of(tmp_path / "report.html")
    assert "A sample of 20 of the 90 nodes" in text
    assert "a sample of 60 of the 90 nodes" in text
    assert (len(data["nodes"]["id"]), len(data["map"]["xy"])) == (60, 20)
    assert [data["nodes"]["status"][place] for place in data["map"]["nodes"]].count(0) == 6
    assert sum(size["given"] + size["predicted"] for size in data["classes"]) == 90


@pytest.mark.parametrize("method", ["auto", "label-propagation"])
@pytest.mark.parametrize("n_nodes", [2, 4])
def test_tiny_graphs_with_or_without_embeddings(method, n_nodes, tmp_path):
    links = np.zeros((n_nodes, n_nodes))
    links[1, n_nodes // 2] = 1
    fitted = fewnode.fit(fewnode.Graph.from_arrays(links), {0: "a", 1: "b"}, method=method)
    fewnode.write_report(fitted, tmp_path / "report.html")
    data = data_of(tmp_path / "report.html")
    statuses = [data["statuses"][status] for status in data["nodes"]["status"]]
    assert statuses == ["given", "given", "predicted", "no_evidence"][:n_nodes]
    assert np.isfinite(data["map"]["xy"]).all()
