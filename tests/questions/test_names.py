import numpy as np
import pandas as pd
import pytest

import fewnode
from fewnode.core.errors import InputError

NAMES = ["Cooking", "Astronomy", "Football"]


def accuracy(prediction, topics):
    frame = prediction.to_frame().set_index("node").query("status != 'given'")
    return (frame.label == topics[frame.index]).mean()


def test_names_alone_classify_and_state_no_accuracy(library):
    prepared, topics = library
    found = fewnode.classify(prepared, classes=NAMES)
    assert accuracy(found, topics) > 0.95
    assert set(found.to_frame().status) == {"predicted"}
    assert found.expected_accuracy() is None
    assert "text_model='auto'" in " ".join(found.review.notes)


def test_the_order_of_names_and_rows_does_not_matter(library, articles):
    edges, nodes, _ = articles
    shuffled = fewnode.Graph.from_frames(edges[::-1], nodes.sample(frac=1, random_state=0))
    first, second = (
        fewnode.classify(graph, classes=names).to_frame(True).set_index("node").sort_index()
        for graph, names in ((library[0], NAMES), (shuffled, NAMES[::-1]))
    )
    pd.testing.assert_frame_equal(first, second, atol=0.02)


def test_descriptions_speak_for_names_that_say_nothing(library):
    prepared, topics = library
    classes = {"class_1": "soup and butter", "class_2": "a comet's orbit", "class_3": "the league's referee"}
    found = fewnode.classify(prepared, classes=classes)
    assert accuracy(found, topics.map(dict(zip(NAMES, classes, strict=True)))) > 0.95


def test_a_name_that_matches_nothing_is_pointed_out(library):
    found = fewnode.classify(library[0], classes=[*NAMES, "class_3"])
    assert any("match nothing" in note and "'class_3'" in note for note in found.review.notes)
    with pytest.raises(InputError, match="match nothing in the text: 'A', 'B'"):
        fewnode.classify(library[0], classes=["A", "B"])


def test_a_class_may_have_a_name_and_no_label_or_the_reverse(library):
    prepared, topics = library
    labels = {"a1": "x7", "a2": "x7", "a51": "Astronomy"}
    found = fewnode.classify(prepared, labels, classes=["x7", "Astronomy", "Football"])
    assert accuracy(found, topics.replace("Cooking", "x7")) > 0.95
    assert found.to_frame().query("status == 'given'").node.tolist() == list(labels)
    assert found.expected_accuracy() is None


@pytest.mark.parametrize("shots", [3, 10])
def test_labels_outvote_misleading_names(library, shots):
    prepared, topics = library
    swapped = topics.replace({"Cooking": "Football", "Football": "Cooking"})
    found = fewnode.classify(prepared, swapped.groupby(swapped).head(shots), classes=NAMES)
    assert accuracy(found, swapped) > 0.9


def test_without_text_the_labelled_classes_are_still_told_apart(planted):
    graph, classes = planted()
    labels = {int(np.flatnonzero(classes == each)[0]): f"class {each}" for each in range(3)}
    found = fewnode.classify(graph, labels, classes=[*labels.values(), "spare"])
    assert accuracy(found, pd.Series([f"class {each}" for each in classes])) > 0.9
    with pytest.raises(InputError, match="No node has text"):
        fewnode.classify(graph, classes=NAMES)


def test_a_method_without_views_takes_names(articles):
    edges, nodes, topics = articles
    graph = fewnode.Graph.from_frames(edges, nodes)
    assert accuracy(fewnode.classify(graph, classes=NAMES, method="label-propagation"), topics) > 0.85


def test_the_kind_with_the_text_is_classified(articles):
    _, nodes, topics = articles
    edges = pd.DataFrame({"source": nodes.id, "target": [f"writer {row // 5}" for row in range(len(nodes))]})
    writers = pd.DataFrame({"id": edges.target.unique(), "type": "writer"})
    graph = fewnode.Graph.from_frames(edges, pd.concat([nodes.assign(type="article"), writers]))
    found = fewnode.classify(graph, classes=NAMES)
    assert len(found) == len(topics)
    assert accuracy(found, topics) > 0.95


def test_a_saved_model_keeps_its_names(library, tmp_path):
    fitted = fewnode.fit(library[0], classes=NAMES)
    fewnode.save(fitted, tmp_path / "model")
    again = fewnode.load(tmp_path / "model")
    pd.testing.assert_frame_equal(again.predict().to_frame(True), fitted.predict().to_frame(True), atol=1e-4)


def test_a_few_candidates_are_judged_against_the_whole_graph(library):
    fitted = fewnode.fit(library[0], classes=NAMES, candidates=["a1", "a2"])
    assert fitted.predict(["a1", "a2"]).to_frame().label.tolist() == ["Cooking", "Cooking"]


def test_names_alone_may_give_sets(library):
    frame = fewnode.classify(library[0], {"a0": []}, classes=NAMES).to_frame()
    assert frame.label[[1, 51]].tolist() == [["Cooking"], ["Astronomy"]]
