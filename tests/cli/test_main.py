import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fewnode
from fewnode.cli import progress
from fewnode.cli.main import COMMANDS
from fewnode.cli.options import parse_settings
from fewnode.core.progress import track

CLASSIFY = "classify edges.csv --nodes nodes.csv --labels labels.csv"


def modules_loaded_by(line):
    script = f"import sys, fewnode.cli.main as m; assert not m.run({line.split()}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_command_has_help(cli, command):
    assert f"Usage: fewnode {command}" in cli(f"{command} --help").out


def test_version(cli):
    assert cli("--version").out == f"fewnode {fewnode.__version__}\n"


def test_help_imports_nothing_heavy():
    assert not modules_loaded_by("--help") & {"numpy", "torch", "pandas", "pyarrow"}


def test_classifying_a_matrix_imports_only_what_it_needs(files):
    np.save("x.npy", np.random.default_rng(0).normal(size=(len(files), 4)))
    loaded = modules_loaded_by(f"{CLASSIFY} --ignore text --features x.npy --out out.csv")
    assert "torch" in loaded
    assert not loaded & {
        "sklearn",
        "networkx",
        "matplotlib",
        "torch_geometric",
        "jinja2",
        "openpyxl",
        "sympy",
    }


def test_a_closed_pipe_ends_the_process_quietly(files):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run(
        [sys.executable, "-m", "fewnode", *CLASSIFY.split()],
        stdout=writing,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(writing)
    assert done.returncode == 1
    assert "Error" not in done.stderr
    assert "Traceback" not in done.stderr


def test_an_interrupted_run_leaves_the_output_as_it_was(cli, files, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fewnode.io.write._csv_cells", interrupt)
    Path("out.csv").write_text("earlier")
    before = set(Path().iterdir())
    assert "Traceback" not in cli(f"{CLASSIFY} --out out.csv", code=130).err
    assert Path("out.csv").read_text() == "earlier"
    assert set(Path().iterdir()) == before


def test_markup_and_escape_codes_in_names_are_printed_as_text(cli, files):
    names = {"red": "[red]", "green": "[/b] :smile:", "blue": "a\x1b[2Jb"}
    files.groupby(files).head(3).map(names).to_csv("labels.csv")
    summary = cli(CLASSIFY).err
    assert all(name in summary for name in ("[red]", "[/b] :smile:", r"a\x1b[2Jb"))
    assert "\x1b" not in summary


def test_settings_are_json_or_else_text():
    pairs = ["preset=paper", "n-steps=3", "rate=1e-2", "frozen=False", "widths=[8,4]", "note=a=b"]
    expected = {
        "preset": "paper",
        "n_steps": 3,
        "rate": 0.01,
        "frozen": False,
        "widths": (8, 4),
        "note": "a=b",
    }
    assert parse_settings(pairs) == expected


def test_a_log_gets_lines_for_slow_loops_only(capsys, monkeypatch):
    with progress.showing_progress():
        assert list(track(range(2), "Quick")) == [0, 1]
        monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", -1)
        assert list(track(range(2), "Slow")) == [0, 1]
    assert re.fullmatch(
        r"Slow: 1 of 2, about \d+ s left\nSlow: 2 of 2, about 0 s left\n", capsys.readouterr().err
    )


def test_a_terminal_gets_a_bar_and_its_cursor_back(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "SECONDS_BEFORE_A_BAR", -1)
    with open(terminal, "w", encoding="utf-8") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        with progress.showing_progress():
            unfinished = iter(track(range(3), "[bold]Outer"))
            next(unfinished)
            assert list(track(range(2), "Inner")) == [0, 1]
        print("done", file=stream, flush=True)
        shown = b""
        while b"done" not in shown:
            shown += os.read(screen, 65536)
        del unfinished
    os.close(screen)
    assert b"[bold]Outer" in shown
    assert b"Inner" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
