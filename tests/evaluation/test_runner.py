import gc
import json
import mmap
import re
import time
from dataclasses import replace
from importlib.metadata import EntryPoint, EntryPoints
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from scipy import stats
from sklearn.metrics import f1_score

from fewnode.core.errors import InputError
from fewnode.evaluation import Episodes, FewLabels, PublicSplit, benchmark
from fewnode.evaluation.job import Meter
from fewnode.evaluation.statistics import calibration_error, macro_f1
from fewnode.tables.graph import Graph


def raising(error, at):
    def trouble(count):
        if count == at:
            raise error

    return trouble


def test_scores_equal_those_of_the_public_interface(toy, spy):
    method, protocol = spy()[0], FewLabels(2, 4)
    cell = benchmark(toy, method, protocol).cells[0]

    expected = []
    for draw in protocol.draw(toy).draws:
        labels = {int(row): toy.targets[row] for row in draw.support}
        frame = method.prepare(toy.graph).fit(labels).predict().to_frame().query("status != 'given'")
        truth, predicted = toy.targets[frame.node], frame.label.to_numpy(int)
        bins = np.array_split(np.argsort(frame.confidence.to_numpy()), 10)
        gaps = frame.confidence.to_numpy() - (truth == predicted)
        error = np.mean([abs(gaps[rows].mean()) for rows in bins])
        expected.append([np.mean(truth == predicted), f1_score(truth, predicted, average="macro"), error])

    assert [cell.accuracy.mean, cell.macro_f1.mean, cell.calibration_error] == pytest.approx(
        np.mean(expected, 0)
    )


def test_a_query_without_an_answer_counts_as_wrong(toy):
    bare = replace(toy, graph=Graph.from_arrays(np.zeros((210, 210))))
    cell = benchmark(bare, "label-propagation", Episodes(episodes=2)).cells[0]

    assert (cell.accuracy.mean, cell.values("unanswered").mean()) == (0, 1)
    assert macro_f1(np.array([0, 0, 1]), np.array([0, -1, 1])) == pytest.approx((2 / 3 + 1) / 2)


def test_calibration_does_not_depend_on_the_order_of_ties():
    assert calibration_error(np.full(100, 0.5), np.arange(100) < 50) == 0


def test_differences_are_paired(toy, spy):
    results = benchmark(toy, {"a": spy()[0], "b": "poisson"}, [FewLabels(1, 6), FewLabels(2, 6)])
    a, b = (results.cell(name, protocol=FewLabels(1)) for name in "ab")
    found = results.difference("a", "b", protocol="1 a class")

    assert (found.low, found.high) == pytest.approx(
        stats.ttest_rel(a.values(), b.values()).confidence_interval()
    )
    with pytest.raises(InputError, match="different draws"):
        a.minus(results.cell("b", protocol=FewLabels(2)))
    with pytest.raises(InputError, match="2 results match"):
        results.cell("a")


@pytest.mark.parametrize(("once", "seeds"), [(False, [0, 1, 2]), (True, [0])])
def test_one_preparation_serves_every_draw_that_it_can(toy, spy, once, seeds):
    method, log = spy()
    benchmark(toy, method, [PublicSplit(repeats=3), FewLabels(1, 2), Episodes(episodes=2)], prepare_once=once)

    assert log.prepare_seeds == seeds
    assert sorted(log.fit_seeds) == [0] * 5 + [1, 2]


def test_an_interrupted_run_resumes_where_it_stopped(toy, spy, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        benchmark(toy, spy(raising(KeyboardInterrupt, 4))[0], FewLabels(2, 6), cache=tmp_path)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    method, log = spy()

    assert (
        str(benchmark(toy, method, FewLabels(2, 6), cache=tmp_path, cached_only=True).cells[0]) == "not run"
    )
    resumed = benchmark(toy, method, FewLabels(2, 6), cache=tmp_path).cells[0]
    again = benchmark(toy, {"renamed": method}, FewLabels(2, 6), cache=tmp_path).cells[0]

    assert (len(log.inputs), len(log.tasks)) == (1, 3)
    assert again.scores == resumed.scores
    assert resumed.accuracy == benchmark(toy, method, FewLabels(2, 6)).cells[0].accuracy


def test_the_cache_never_answers_for_other_settings_data_or_base_labels(toy, spy, tmp_path):
    method, log = spy(uses_base_labels=True)
    protocol = Episodes(episodes=1, splits=1)
    other_data = replace(toy, graph=replace(toy.graph, features=-toy.graph.features))
    runs = [
        (toy, method, protocol),
        (toy, replace(method, sharpness=2), protocol),
        (other_data, method, protocol),
    ]
    for run in [*runs, (toy, method, replace(protocol, source_tasks=1)), *runs]:
        benchmark(*run, cache=tmp_path)

    assert len(log.tasks) == 4


def test_the_cache_never_answers_for_other_code_or_weights(toy, spy, tmp_path):
    method, log = spy()
    kind, weights = type(method), tmp_path / "weights"
    kind.weights = weights
    for content in (b"old", b"old", b"new"):
        weights.write_bytes(content)
        benchmark(toy, method, FewLabels(1, 1), cache=tmp_path)
    assert len(log.tasks) == 2

    kind.score = lambda self, points, means, rows: torch.cdist(points[rows], means).softmax(1)
    benchmark(toy, method, FewLabels(1, 1), cache=tmp_path)
    assert len(log.tasks) == 3


def test_one_failure_loses_nothing_else(toy, spy):
    methods = {"broken": spy(raising(MemoryError("no room"), 3))[0], "sound": spy()[0]}
    results = benchmark(toy, methods, [FewLabels(1, 2), FewLabels(2, 2)])

    assert [cell.done for cell in results.cells] == [True, False, True, True]
    assert results.failures == ["broken failed on toy, 2 a class: MemoryError: no room"]
    assert results.failures[0] in str(results)


def test_a_method_that_needs_base_labels_is_refused_up_front(toy, spy):
    (free, log), (meta, _) = spy(), spy(uses_base_labels=True)
    with pytest.raises(InputError, match="meta learns from labels of base classes"):
        benchmark(toy, {"free": free, "meta": meta}, Episodes())
    assert log.inputs == []


def test_a_method_joins_through_an_entry_point(toy, monkeypatch):
    entry = EntryPoint("mine", "fewnode.methods.baselines.classic.poisson:Poisson", "fewnode.methods")
    monkeypatch.setattr("fewnode.methods.registry.entry_points", EntryPoints([entry]).select)

    assert benchmark(toy, ["mine", "poisson"], FewLabels(2, 2)).difference("mine", "poisson").mean == 0


def test_results_save_with_versions_settings_and_seeds(toy, spy, tmp_path):
    methods = {"=mine": replace(spy()[0], seed=4), "broken": spy(raising(ValueError("no"), 0))[0]}
    results = benchmark(toy, methods, FewLabels(2, 3, seed=7))
    for name in ("results.json", "results.csv"):
        results.save(tmp_path / name)

    saved = json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail)
    good, bad = saved["results"]
    assert {"fewnode", "torch", "python"} <= saved["environment"].keys()
    assert (good["method_settings"]["seed"], good["protocol_settings"]["seed"]) == (4, 7)
    assert np.mean(good["draw_accuracies"]) == pytest.approx(good["accuracy"])
    assert (bad["accuracy"], bad["error"]) == (None, "ValueError: no")
    table = pd.read_csv(tmp_path / "results.csv")
    assert table.accuracy[0] == pytest.approx(good["accuracy"])
    assert json.loads(table.environment[0]) == saved["environment"]
    assert not table.method[0].startswith("=")


def test_the_meter_catches_memory_that_is_freed_before_the_lap_ends():
    with Meter() as meter:
        # Fresh pages: the allocator might hand out ones that are resident already.
        gc.collect()
        before, block = psutil.Process().memory_info().rss, np.frombuffer(mmap.mmap(-1, 10**8), np.uint8)
        block.fill(1)
        for _ in range(500):
            if meter._peak > before + 9e7:
                break
            time.sleep(meter.SAMPLE_SECONDS)
        del block
        assert meter.lap().peak_bytes > before + 9e7


def test_the_documented_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/evaluation.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], namespace)

    assert namespace["results"].failures == []
    assert namespace["results"].difference("mine", "no diffusion", protocol="5 a class").low > 0
