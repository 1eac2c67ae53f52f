import threading
from dataclasses import replace

import pyarrow as pa
import pytest
from playwright.sync_api import expect

import fewnode
from fewnode.labelling.answer_file import AnswerFile
from fewnode.labelling.server import Server
from fewnode.labelling.start import start_session

MARKUP = "<img src=x onerror=\"throw 'ran'\">"
NAMES = ("red", "green", "<b>blue</b>")


class Sitting:
    """A running server, and what the test may know of it."""

    def __init__(self, planted, path):
        graph, classes = planted()
        titles = [f"Item {row} {MARKUP}" for row in range(90)]
        graph = fewnode.Graph.from_arrays(
            graph.adjacency, graph.features, ids=[f"n{row}" for row in range(90)]
        )
        self.graph, self.path = replace(graph, columns=pa.table({"title": titles})), path
        self.truth = [NAMES[number] for number in classes]
        self.session, self.server = start_session(AnswerFile(path, self.graph, None, False)), Server()
        self.thread = threading.Thread(target=self.server.run, args=[self.session])
        self.thread.start()

    def saved(self):
        return {int(node[1:]): name for node, name in fewnode.read_labels(self.path, self.graph).items()}

    def shown(self, tab):
        """The row of the question, once the tab shows it."""
        self.session.settled()
        expect(tab.locator("#node-name")).to_have_text(f"Item {self.session.question.row} {MARKUP}")
        return self.session.question.row

    def begin_with(self, count):
        with self.session.changed:
            for row in range(count):
                self.session.answer([row], [self.truth[row]])
        self.session.settled()

    def stop(self):
        self.server.stop()
        self.session.close()
        self.thread.join()


@pytest.fixture
def sitting(planted, tmp_path):
    yield (running := Sitting(planted, tmp_path / "answers.csv"))
    running.stop()


def test_by_keyboard_alone(visit, sitting, barriers):
    tab, expected = visit(sitting.server.address), {}

    def press(*keys, saved):
        for key in keys:
            tab.keyboard.press(key)
        expect(tab.locator("#saved")).to_contain_text(saved)

    for count in range(1, 6):
        row = sitting.shown(tab)
        name = expected[row] = sitting.truth[row]
        known = sitting.session.book.classes
        press(*([str(known.index(name) + 1)] if name in known else [*name, "Enter"]), saved=f"{count} label")
    row = sitting.shown(tab)
    press("ArrowRight", saved="5 labels and 1 skip")
    press("ArrowLeft", saved="5 labels saved")
    assert sitting.shown(tab) == row
    expected[row] = tab.locator(".choice.guess .name").inner_text()
    press("Enter", saved="6 labels")
    expected[sitting.shown(tab)] = "none of these"
    press("-", saved="7 labels")
    assert barriers(tab) == []

    row = max(set(range(90)) - set(expected))
    tab.keyboard.press("/")
    expect(tab.locator("#query")).to_be_focused()
    tab.keyboard.type(f"n{row}")
    expect(tab.locator("#found")).to_have_text("1 node.")
    press("Tab", "Enter", saved="7 labels")
    expect(tab.locator("#node-name")).to_contain_text(f"Item {row} ")
    press("g", "r", "Enter", saved="8 labels")
    assert sitting.saved() == expected | {row: "green"}
    assert tab.locator("img, b").count() == 0


def test_by_mouse_in_two_tabs(visit, sitting):
    sitting.begin_with(9)
    other, tab = visit(sitting.server.address), visit(sitting.server.address)
    question = sitting.shown(tab)
    tab.locator(".neighbours button").first.click()
    expect(tab.locator("#node-name")).not_to_contain_text(f"Item {question} ")
    tab.get_by_text("← Back").click()
    sitting.shown(tab)
    tab.locator(".choice", has_text="red").click()
    expect(other.locator("#saved")).to_contain_text("10 labels")
    assert sitting.shown(other) != question

    tab.click("[value=history]")
    tab.locator("#history .line").first.click()
    tab.locator(".choice", has_text=sitting.truth[question]).click()
    expect(tab.locator("#history")).to_be_visible()

    tab.click("[value=confirm]")
    tab.locator(".tile input").nth(2).uncheck()
    unticked = int(tab.locator(".tile input").nth(2).input_value())
    tab.click("#confirm-all")
    expect(tab.locator("#saved")).to_contain_text("21 labels")
    assert sitting.saved() == {row: sitting.truth[row] for row in sitting.saved()}
    sitting.shown(tab)
    tab.click("#skip")
    expect(tab.locator("#node-name")).to_contain_text(f"Item {unticked} ")

    tab.locator("#classes button", has_text="green").click()
    tab.fill("#class-name", "RED")
    tab.get_by_role("button", name="Merge", exact=True).click()
    expect(tab.locator(".choice")).to_have_count(2)
    tab.reload()
    assert sitting.shown(tab) == unticked

    tab.click("#open-export")
    with tab.expect_download() as download:
        tab.get_by_text("classes.csv").click()
    assert download.value.path().read_text().count(",red,") == 60

    sitting.stop()
    expect(tab.locator("#alerts")).to_contain_text("The server has stopped")


def test_several_classes_and_a_check_on_a_phone(visit, sitting, barriers):
    sitting.begin_with(12)
    tab = visit(sitting.server.address, width=390)
    row = sitting.shown(tab)
    tab.click("#open-options")
    tab.check("#several")
    tab.get_by_role("button", name="Close").click()
    tab.locator(".choice", has_text="red").click()
    tab.fill("#typed", "warm")
    tab.get_by_text("New class “warm”").click()
    expect(tab.locator(".choice[aria-pressed=true]")).to_have_count(2)
    expect(tab.locator("#done")).to_be_in_viewport()
    tab.click("#done")
    expect(tab.locator(".badge")).to_have_text("Check")
    expect(tab.locator("#choices")).not_to_contain_text("%")
    assert sitting.saved()[row] == ("red", "warm")
    assert barriers(tab) == []
    tab.locator(".choice", has_text="green").click()
    tab.click("#done")
    expect(tab.locator("#said")).to_contain_text("The hidden guess was")
    expect(tab.locator("#figures")).to_contain_text("in 1 check")
