from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import expect

import fewnode
from fewnode.core.prediction import Review, UnseenGroup
from fewnode.methods.explain import explain
from fewnode.questions import Ranking
from fewnode.report.ranking import write_ranking_report

MARKUP = "</script><script>throw 'ran'</script><img src=x>"
CLASSES = ("<b>bold</b>", 'it\'s "quoted" & 中文', "a very long name " * 5 + "indeed", "d", "e", "f")
ADDRESS = "https://example.org/catalogue/items/by-number/"


@pytest.fixture(scope="module")
def fitted(planted):
    graph, classes = planted(n_classes=6, size=15)
    links = graph.adjacency.toarray()
    links[5, :] = links[:, 5] = 1
    ids = [*(f"{ADDRESS}{row}" for row in range(89)), MARKUP]
    texts = [f"title {row}" for row in range(89)] + [MARKUP]
    texts[77] += " filler" * 200 + " backpropagation"
    graph = replace(
        fewnode.Graph.from_arrays(links, graph.features, ids=ids), columns=pa.table({MARKUP: texts})
    )
    labels = {ids[row]: CLASSES[name] for name in range(6) for row in np.flatnonzero(classes == name)[1:3]}
    return fewnode.fit(graph, labels)


@pytest.fixture(scope="module")
def address(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    review = Review((MARKUP,), {int(fitted.task.labels.rows[0]): 1}, 0.5, (UnseenGroup(77, 0.25),))
    fewnode.write_report(fitted, path, replace(fitted.predict(), review=review))
    return path.as_uri()


def test_by_mouse(visit, address, fitted, barriers):
    tab, frame = visit(address), fitted.predict().to_frame().set_index("node")
    detail, rows = tab.locator("#detail"), tab.locator("#rows button")
    expect(tab.locator(".lead dd")).to_have_text(f"{fitted.predict().expected_accuracy()[1]:.0%}")
    counts = tab.locator("#histogram [aria-hidden]").all_inner_texts()
    assert sum(map(int, counts)) == (frame.status == "predicted").sum()
    expect(tab.locator("#unseen")).to_contain_text("25% of the nodes")
    assert barriers(tab) == []

    x, y, node = tab.evaluate("[...map.position(map.points[30].xy), nodes.id[map.points[30].node]]")
    tab.click("#map canvas", position={"x": x, "y": y})
    expect(detail).to_contain_text(node)
    assert tab.evaluate("scrollY") == 0

    tab.click("#following")
    expect(rows).to_have_text([f"{ADDRESS}{row}" for row in range(12, 24)])
    tab.select_option("#order", "1")
    assert frame.confidence[rows.first.inner_text()] == pytest.approx(frame.confidence.min(), abs=1e-3)

    tab.fill("#search", "BACKPROPAGATION")
    expect(rows).to_have_text([f"{ADDRESS}77"])
    expect(detail).to_contain_text("filler backpropagation")
    for source in explain(fitted, np.array([77])).to_frame().source:
        expect(detail).to_contain_text(source)

    tab.locator("#classes .line").filter(has_not_text=frame.label[f"{ADDRESS}77"]).first.click()
    expect(tab.locator("#class")).not_to_have_value("")
    tab.get_by_text("Show the 1 that the filters hide").click()
    expect(rows).to_have_count(1)

    tab.click("#doubted button")
    expect(detail.locator(".doubt")).to_contain_text(f"looks like {fitted.task.labels.classes[1]}")
    detail.locator(".neighbours button", has_text="title 5").first.click()
    expect(detail.locator("h2")).to_have_text("title 5")
    expect(detail.locator(".tally > span")).to_have_count(6)

    tab.fill("#search", "throw")
    expect(detail.locator("h2")).to_have_text(MARKUP)
    expect(tab.locator("header")).to_contain_text(MARKUP)
    assert tab.locator("img, b").count() == 0

    tab.goto("about:blank")
    tab.go_back()
    expect(rows).to_have_count(1 if tab.input_value("#search") else 12)


def test_by_keyboard_on_a_phone(visit, address, barriers):
    tab = visit(address, width=390)
    assert tab.evaluate(
        "[...document.querySelectorAll('.id, td button')].every((id) => id.scrollWidth <= id.clientWidth)"
    )
    tab.focus("#order")
    for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("#detail")).to_be_focused()
    expect(tab.locator("#detail h2")).to_have_text("title 2")
    assert barriers(tab) == []
    tab.keyboard.press("Escape")
    expect(tab.locator("#rows button").nth(2)).to_be_focused()
    tab.keyboard.press("Tab")
    expect(tab.locator("#following")).to_be_focused()


def test_a_ranking(visit, fitted, tmp_path):
    ranked, path = np.array([40, 3, 60]), tmp_path / "found.html"
    write_ranking_report(Ranking(ranked, np.array([2.5, 1, -1]), fitted, np.array([5]), np.array([6])), path)
    tab = visit(path.as_uri())
    expect(tab.locator("h1")).to_have_text("3 nodes ranked by likeness to 1 example")
    expect(tab.locator("#rows button")).to_have_text([f"{ADDRESS}{row}" for row in (40, 3, 60, 5, 6)])
    expect(tab.locator("#detail .verdict")).to_have_text("#1 · 2.500")
