import re
from pathlib import Path

import pandas as pd


def test_the_demo_leaves_its_files_and_tells_its_true_accuracy(cli):
    outcome = cli("demo")
    printed = float(re.search(r"Accuracy ([\d.]+)%", outcome.out)[1])
    folder = Path("fewnode-demo")
    names = {"edges.csv", "nodes.csv", "labels.csv", "truth.csv", "predictions.csv", "report.html"}
    assert {path.name for path in folder.iterdir()} == names
    joined = (
        pd.read_csv(folder / "predictions.csv")
        .join(pd.read_csv(folder / "truth.csv"))
        .query("status != 'given'")
    )
    assert printed == round(100 * (joined.label == joined.department).mean(), 1)
    assert printed > 75
    assert "$ fewnode label fewnode-demo/edges.csv" in outcome.err
    assert "Relied mostly on product - customer - product (bought)" in outcome.err
    assert "Left out product - customer - product (viewed)" in outcome.err


def test_the_demo_spares_a_template_that_was_edited(cli):
    Path("nodes.csv").write_text("mine")
    assert "left as it is" in cli("demo --out .", code=2).err
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
