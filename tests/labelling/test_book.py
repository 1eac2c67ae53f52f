"""No answer is lost, whatever happens to the process or the file."""

from contextlib import suppress

import pytest

import fewnode
from fewnode.io.dialect import AS_SHOWN
from fewnode.labelling.answer_file import AnswerFile, answers_in
from fewnode.labelling.book import Book
from fewnode.labels.table import LabelTable


@pytest.fixture
def open_book(world, path):
    books = []

    def start(given=(), multi_label=None):
        for book in books:
            book.history.close()
        books[:] = [Book(AnswerFile(path, world[0], None, False), multi_label)]
        books[0].start(LabelTable(dict(given)), [], AS_SHOWN)
        return books[0]

    yield start
    for book in books:
        book.history.close()


def answer(book, **answers):
    for node, names in answers.items():
        book.answer([node], names.split(), "answer")
        book.sync()


def test_the_file_is_an_ordinary_label_file_and_everything_resumes(open_book, path, world):
    book = open_book(multi_label=True)
    answer(book, n1="=a", n2="", n3="Thé =a", n4="THÉ")
    book.add_class("unused")
    assert path.read_text("utf-8") == "node,label\nn1,'=a\nn2,\nn3,'=a|Thé\nn4,Thé\n"
    assert fewnode.read_labels(path, world[0]).labels == {"n1": ("=a",), "n3": ("=a", "Thé"), "n4": ("Thé",)}
    again = open_book()
    assert (again.answers, again.classes, again.multi_label) == (book.answers, ["=a", "Thé", "unused"], True)
    assert again.history.steps == book.history.steps


@pytest.mark.parametrize("left", [None, "", "node,label\nn1,a\n"])
def test_a_crash_before_the_file_was_written_and_a_torn_line_lose_nothing(open_book, path, left):
    book = open_book()
    answer(book, n1="a", n2="b")
    path.unlink() if left is None else path.write_text(left)
    with book.history.path.open("ab") as history:
        history.write(b'{"how": "answer", "answ')
    answer(open_book(), n3="a")
    assert open_book().answers == {"n1": ("a",), "n2": ("b",), "n3": ("a",)}
    assert path.read_text() == "node,label\nn1,a\nn2,b\nn3,a\n"


def test_a_spreadsheet_that_saves_an_old_copy_brings_its_edits_and_takes_nothing_away(open_book, path):
    book = open_book()
    answer(book, n1="a", n2="b", n3="a", n4="b", n5="a", n6="b")
    copy = "node;label;note\r\nn1;b;odd, this\r\nn2;b;\r\nn4;B;\r\nn5;a;\r\nn6;b;\r\nn9;c;\r\n"
    answer(book, n7="a", n2="a", n8="")
    path.write_text(copy)
    book.sync()
    expected = {"n1": "b", "n2": "a", "n4": "b", "n5": "a", "n6": "b", "n7": "a", "n8": "", "n9": "c"}
    assert {node: "".join(each) for node, each in book.answers.items()} == expected
    assert 'n1,b,"odd, this"\n' in path.read_text()

    answer(book, n1="c")
    path.write_text(copy)
    book.sync()
    assert {node: "".join(each) for node, each in book.answers.items()} == expected | {"n1": "c"}


def test_a_file_that_is_locked_or_unreadable_is_left_alone_until_it_is_not(open_book, path, monkeypatch):
    book = open_book()
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.replace", lambda *_: (_ for _ in ()).throw(PermissionError(13, "In use")))
        answer(book, n1="a")
    assert "In use" in book.trouble
    path.write_text("node,label\ntypo,b\n")
    answer(book, n2="b")
    assert "'typo' is not in the graph" in book.trouble
    assert path.read_text() == "node,label\ntypo,b\n"
    path.write_text("node,label\nn3,b\n")
    book.sync()
    assert (book.trouble, sorted(path.read_text().split())) == (None, ["n1,a", "n2,b", "n3,b", "node,label"])


def test_an_answer_that_cannot_be_saved_is_not_taken(open_book, monkeypatch):
    book = open_book()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left")))
        with pytest.raises(fewnode.InputError, match=r"Not saved.*No space"):
            answer(book, n1="a")
    answer(book, n2="b")
    assert open_book().answers == {"n2": ("b",)}


def test_a_second_process_is_refused(open_book, path, world):
    open_book()
    with pytest.raises(fewnode.InputError, match="Another `fewnode label`"):
        Book(AnswerFile(path, world[0], None, False), None)


def test_a_user_s_own_file_keeps_its_columns_and_other_labels_are_taken_once(open_book, path):
    path.write_text("remark,paper,topic\nfine,n1,a\n")
    answer(open_book({"n2": "b"}), n2="a")
    open_book({"n2": "b"})
    assert path.read_text() == "remark,paper,topic\nfine,n1,a\n,n2,a\n"


def test_a_file_of_predictions_is_not_overwritten(open_book, path):
    path.write_text(content := "node,label,confidence,status\nn1,a,1,given\nn2,a,0.7,predicted\n")
    with pytest.raises(fewnode.InputError, match="left as it is"):
        open_book()
    assert path.read_text() == content


def test_renaming_and_merging_carry_the_checks_along_and_can_be_undone(open_book):
    book = open_book()
    book.answer(["n1"], ["a"], "check", guess=("a",))
    book.answer(["n2"], ["b"], "check", guess=("a",))
    book.rename_class("a", "Apple")
    assert list(book.history.checks().values()) == [(0, {"Apple"}, {"Apple"}), (1, {"Apple"}, {"b"})]
    book.rename_class("Apple", "B")
    assert (book.classes, [guess == truth for _, guess, truth in book.history.checks().values()]) == (
        ["b"],
        [True, True],
    )
    book.history.undo()
    again = open_book()
    assert (again.classes, again.answers) == (["Apple", "b"], {"n1": ("Apple",), "n2": ("b",)})


@pytest.mark.parametrize("name", [" ", "a|c", "a, b", "x" * 201])
def test_a_name_that_a_label_file_would_misread_is_refused(open_book, name):
    book = open_book({"n1": "a", "n2": "b"})
    with pytest.raises(fewnode.InputError, match="name"):
        book.add_class(name)


@pytest.mark.parametrize("multi_label", [None, True])
def test_every_name_that_is_taken_comes_back_from_the_file(open_book, path, world, multi_label):
    names = [
        "unknown",
        "NA",
        "?",
        "-",
        "-1",
        "1",
        "1.0",
        "01",
        "True",
        "[a]",
        "['a']",
        "[]",
        "x;y",
        "x",
        "y",
        "p, q",
    ]
    book, taken = open_book(multi_label=multi_label), {}
    for row, name in enumerate([*names, "a/b", '"q"', "'=1", "@x", "#"]):
        with suppress(fewnode.InputError):
            book.answer([f"n{row}"], [name, *["tag"] * (row % 2) * bool(multi_label)], "answer")
            taken = dict(book.answers)
        book.sync()
        assert answers_in(fewnode.read_labels(path, world[0])) == taken, name
    assert len(taken) > 12
    assert open_book().answers == taken


def test_listed_classes_are_kept_whatever_they_look_like(open_book):
    book = open_book({"n1": "unknown", "n2": "unknown", "n3": "a;b", "n4": "1.0"})
    taken = dict(book.answers)
    assert len(taken) == 4
    assert open_book().answers == taken
