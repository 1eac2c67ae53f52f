from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import fewnode
from fewnode.core.progress import listener
from fewnode.ops.device import deterministic, with_cpu_in_reserve

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
FULL = "The GPU has too little free memory, so the CPU does this work"


@pytest.fixture
def task(planted):
    graph, classes = planted()
    return graph, {row: int(classes[row]) for row in range(12)}, classes


@pytest.fixture
def notes():
    said = []
    token = listener.set(said.extend)
    yield said
    listener.reset(token)


@pytest.fixture
def full_gpu(monkeypatch):
    """PyTorch reports a GPU, of which 1,000 bytes are free."""
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    for name, answer in {
        "device_count": 1,
        "mem_get_info": (1_000, 10**10),
        "memory_reserved": 0,
        "memory_allocated": 0,
    }.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)


def test_a_full_gpu_leaves_preparing_to_the_cpu(task, full_gpu, notes, tmp_path):
    graph, labels, _ = task
    expected = fewnode.fit(graph, labels)
    fewnode.save(expected, tmp_path / "model")

    for fitted in (
        fewnode.fit(graph, labels, device="cuda"),
        fewnode.load(tmp_path / "model", device="cuda"),
    ):
        np.testing.assert_array_equal(fitted.predict().probabilities, expected.predict().probabilities)
    assert notes.count(FULL) == 2


def test_a_gpu_that_fills_in_a_fit_hands_over_its_trained_weights(task, full_gpu, notes):
    @dataclass(frozen=True, kw_only=True)
    class Greedy(fewnode.Method):
        def encode(self, inputs):
            return inputs.device.type, torch.tensor([0.2, 0.3, 0.5])

        def state(self, encoding, fit):
            return {"weights": encoding[1].flip(0)}

        def restore(self, inputs, state):
            return inputs.device.type, state["weights"]

        def adapt(self, encoding, task):
            if encoding[0] == "cuda":
                assert torch.are_deterministic_algorithms_enabled()
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
            return encoding[1]

        def score(self, encoding, fit, rows):
            return fit.expand(len(rows), -1)

    graph, labels, _ = task
    prediction = fewnode.classify(graph, labels, method=Greedy(device="cuda"))

    assert prediction.probabilities[-1].tolist() == pytest.approx([0.5, 0.3, 0.2])
    assert FULL in notes
    assert not torch.are_deterministic_algorithms_enabled()


def test_an_operation_that_would_vary_on_the_gpu_runs_on_the_cpu(notes):
    def work(device):
        # PyTorch has no deterministic `put_` on any device.
        return device, torch.zeros(2).put_(torch.tensor([0]), torch.ones(1)).tolist()

    assert with_cpu_in_reserve(work, "cuda") == ("cpu", [1, 0])
    assert notes == ["The GPU would not give the same result twice, so the CPU does this work"]


@pytest.mark.parametrize(("device", "message"), [("cuda", "shapes differ"), ("cpu", "out of memory")])
def test_other_errors_are_not_tried_again(device, message):
    def work(device):
        tried.append(device)
        raise RuntimeError(message)

    tried = []
    with pytest.raises(RuntimeError, match=message):
        with_cpu_in_reserve(work, device)
    assert tried == [device]


@pytest.mark.parametrize("name", ["auto", "vnt", "gil"])
def test_the_main_methods_use_no_operation_that_cuda_cannot_repeat(name, task):
    """By the list in the docs of `torch.use_deterministic_algorithms`, less `cumsum`, which now can."""

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            title = operation.__name__.split(".")[0].rstrip("_")
            if (
                title in ("put", "histc", "nll_loss2d_forward")
                or (title == "bincount" and len(args) > 1 and args[1] is not None)
                or (title == "median" and len(args) > 1)
                or (title == "scatter_reduce" and args[4] == "prod")
                or (title == "_embedding_bag_backward" and args[8] == 2)
            ):
                found.add(title)
            return operation(*args, **kwargs or {})

    found, method = set(), fewnode.make_method(name)
    with deterministic("cuda"), Watch():
        fewnode.classify(*task[:2], method=fewnode.make_method(name, **method.tiny_settings))
    assert not found


@needs_gpu
@pytest.mark.parametrize("name", ["auto", "vnt", "gil"])
def test_a_saved_model_answers_on_the_gpu_as_on_the_cpu(name, task, tmp_path):
    graph, labels, _ = task
    fitted = fewnode.fit(graph, labels, method=name, device="cpu")
    fewnode.save(fitted, tmp_path / "model")

    moved = fewnode.load(tmp_path / "model", device="cuda").predict()

    np.testing.assert_allclose(moved.probabilities, fitted.predict().probabilities, atol=0.02)


@needs_gpu
@pytest.mark.parametrize("name", ["auto", "vnt", "gil"])
def test_the_gpu_gives_the_same_good_result_twice(name, task):
    graph, labels, classes = task
    first, second = (fewnode.fit(graph, labels, method=name, device="cuda") for _ in range(2))

    assert first.prepared.inputs.device.type == "cuda"
    np.testing.assert_array_equal(first.predict().probabilities, second.predict().probabilities)
    assert (first.predict().to_frame().label == classes).mean() > 0.9


@needs_gpu
def test_a_gpu_that_really_fills_leaves_the_work_to_the_cpu(task, notes):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-6)
    try:
        assert fewnode.fit(*task[:2], device="cuda").prepared.inputs.device.type == "cpu"
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert FULL in notes
