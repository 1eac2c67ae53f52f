import json
from pathlib import Path

import pytest

import fewnode
from fewnode import InputError


@pytest.fixture(scope="module")
def models(planted):
    """Two models whose files all differ."""
    return [fewnode.fit(planted(seed=seed)[0], {0: "a", 1: name}) for seed, name in enumerate("bc")]


@pytest.fixture
def folder(models, tmp_path):
    fewnode.save(models[0], tmp_path / "model")
    return tmp_path / "model"


def classes_in(folder):
    return "".join(fewnode.load(folder).task.labels.classes)


def test_a_model_is_json_and_safetensors(folder):
    assert sorted(file.suffix for file in folder.iterdir()) == [".json"] + [".safetensors"] * 3
    assert json.loads((folder / "model.json").read_text())["format_version"] == 2
    assert len({file.stat().st_mode for file in folder.iterdir()}) == 1


def test_saving_again_replaces_the_model_and_spares_other_files(models, folder):
    (folder / "notes.txt").write_text("mine")
    fewnode.save(models[1], folder)
    assert classes_in(folder) == "ac"
    assert len(list(folder.iterdir())) == 5
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["thesis.txt", "model.json"])
def test_a_folder_that_is_no_model_is_never_replaced(models, tmp_path, name):
    (tmp_path / name).write_text("{}")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match="not a fewnode model"):
            fewnode.save(models[0], target)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["{}"]


@pytest.mark.parametrize("moves", range(4))
def test_a_save_that_stops_at_any_step_leaves_the_old_model(models, folder, monkeypatch, moves):
    allowed, move = iter(range(moves)), Path.replace

    def failing_move(source, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return move(source, target)

    monkeypatch.setattr(Path, "replace", failing_move)
    with pytest.raises(KeyboardInterrupt):
        fewnode.save(models[1], folder)
    assert classes_in(folder) == "ab"


def test_a_first_save_that_fails_leaves_nothing(models, tmp_path, monkeypatch):
    monkeypatch.delattr("os.fsync")
    with pytest.raises(AttributeError):
        fewnode.save(models[0], tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("part", ["model", "encoder", "weights", "graph"])
@pytest.mark.parametrize(
    "harm", [lambda data: data[:-5], lambda data: data[:-1] + b"!"], ids=["cut", "altered"]
)
def test_a_damaged_file_is_named(folder, part, harm):
    (file,) = folder.glob(f"{part}*")
    file.write_bytes(harm(file.read_bytes()))
    with pytest.raises(InputError, match=f"damaged: {file.name} was cut short or altered"):
        fewnode.load(folder)


def test_a_missing_file_is_named(folder):
    next(folder.glob("weights*")).unlink()
    with pytest.raises(InputError, match=r"weights-\w+\.safetensors is missing"):
        fewnode.load(folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"b"', '"z"', "model.json was altered"),
        ('"format_version": 2', '"format_version": 3', "newer fewnode"),
    ],
)
def test_an_edited_or_newer_manifest_is_refused(folder, old, new, message):
    manifest = folder / "model.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        fewnode.load(folder)


def test_other_line_endings_do_no_harm(folder):
    manifest = folder / "model.json"
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert classes_in(folder) == "ab"
