"""Dates, absurd cells, a later file's notation, and columns that only some kinds of node have."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

from fewnode.core.errors import InputError
from fewnode.features.encoder import Encoder
from fewnode.features.reduce import Reducer
from fewnode.io.read import read_graph
from fewnode.tables.graph import Graph

N = 200
rng = np.random.default_rng(0)
TIMES = pd.date_range("2020-01-01", periods=N, freq="3007min")
COUNTS = rng.lognormal(6.5, 1, N).astype(int)


def graph_of(columns, edges=None, **options):
    return Graph.from_frames(edges, pd.DataFrame(columns).rename_axis("id"), **options)


def encoded(graph, encoder=None):
    matrix = (encoder.transform(graph) if encoder else Encoder.fit_transform(graph)[1]).matrix
    return matrix.toarray() if sp.issparse(matrix) else matrix


def saved(graph):
    settings, arrays = Encoder.fit_transform(graph)[0].state()
    return json.loads(json.dumps(settings)), arrays


def reduced(graph):
    features, cpu = Encoder.fit_transform(graph)[1], torch.device("cpu")
    return Reducer.fit(graph, features, device=cpu).transform(graph, features, cpu).numpy()


@pytest.mark.parametrize(
    "form",
    [
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%a, %d %b %Y %H:%M",
        "%B %dth, %Y at %H:%M",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_times_of_day_in_any_format(form):
    np.testing.assert_allclose(
        encoded(graph_of({"t": TIMES.strftime(form)})), encoded(graph_of({"t": TIMES})), atol=1e-6
    )


def test_dates_that_can_be_read_both_ways_need_another_column_or_a_type():
    days = pd.to_datetime(["2024-02-01", "2024-01-03", "2024-03-04", "2023-05-06"])
    unclear, expected = {"a": days.strftime("%m/%d/%Y")}, encoded(graph_of({"a": days}))
    with pytest.raises(InputError, match=r"'a' can be read day first or month first.*'date-mdy'"):
        encoded(graph_of(unclear))
    np.testing.assert_array_equal(encoded(graph_of(unclear, types={"a": "date-mdy"})), expected)
    beside = graph_of(unclear | {"b": ["12/31/2024", "1/1/2024"] * 2})
    np.testing.assert_array_equal(encoded(beside)[:, :1], expected)


def test_a_few_unclear_dates_among_iso_dates_are_gaps():
    features = Encoder.fit_transform(graph_of({"t": ["01/02/2020", "03/04/2020", *TIMES.astype(str)]}))[1]
    assert features.notes == ("t: date, 2 gaps (2 unreadable, such as '01/02/2020')",)


@pytest.mark.parametrize("later", ["%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d", "%d %b %Y"])
def test_a_saved_encoder_checks_the_date_order_of_a_new_file(later):
    graph = graph_of({"t": TIMES.strftime("%m/%d/%Y")})
    encoder = Encoder.from_state(*saved(graph))
    np.testing.assert_array_equal(encoded(graph_of({"t": TIMES.strftime(later)}), encoder), encoded(graph))
    early = graph_of({"t": TIMES[:5].strftime("%m/%d/%Y")})
    np.testing.assert_array_equal(encoded(early, encoder), encoded(graph)[:5])


def test_a_saved_encoder_checks_the_thousands_mark_of_a_new_file(put):
    def written(mark):
        rows = "".join(f"n{row};{count:,}\n" for row, count in enumerate(COUNTS)).replace(",", mark)
        return read_graph(put("e.csv", "from,to\nn0,n1\n"), put("n.csv", "id;fans\n" + rows))

    encoder = Encoder.from_state(*saved(written(".")))
    for mark in (".", ",", "'", ""):
        np.testing.assert_array_equal(encoded(written(mark), encoder), encoded(graph_of({"fans": COUNTS})))


def test_an_encoder_of_format_1_keeps_its_reading():
    use = {"name": "fans", "kind": "number", "form": ".", "remark": ""}
    settings = {"recipes": [{"name": "numbers", "uses": [use], "form": "numbers", "width": 1}]}
    arrays = {"0.centre": [0.0], "0.stretch": [1.0], "0.mean": [0.0], "0.scale": [1.0]}
    encoder = Encoder.from_state(*Encoder.from_state(settings, arrays).state())
    values = np.sinh(encoded(graph_of({"fans": ["1.6K", "352", "1e9"]}), encoder))
    np.testing.assert_allclose(values.ravel(), [1.6, 352, 1e9], rtol=1e-5)


@pytest.mark.parametrize("absurd", [1e30, -9999.0])
@pytest.mark.parametrize("cells", [0, slice(None)])
@pytest.mark.parametrize(
    "matrix",
    [rng.normal(size=(N, 3)), rng.normal(size=(N, 40)), 1.0 * (rng.random((N, 40)) < 0.2)],
    ids=["numbers", "vectors", "counts"],
)
def test_an_absurd_cell_or_row_changes_only_its_own_node(matrix, cells, absurd):
    spoilt = matrix.copy()
    spoilt[0, cells] = absurd
    clean, result = (reduced(graph_of(pd.DataFrame(m).add_prefix("c"))) for m in (matrix, spoilt))
    np.testing.assert_allclose(result[1:], clean[1:], atol=0.08)
    assert np.abs(result[0]).max() < 10


@pytest.mark.parametrize("mark", [-999, 99999])
def test_nines_far_from_all_other_values_are_gaps(mark):
    ages, missing = 20.0 + np.arange(N) % 50, np.arange(N) % 7 == 0
    marked, blank = (graph_of({"age": np.where(missing, gap, ages)}) for gap in (mark, np.nan))
    np.testing.assert_array_equal(encoded(marked), encoded(blank))
    assert encoded(graph_of({"price": np.where(missing, 999, 10 * ages)}))[0, 0] > 1


def test_a_rare_flag_is_not_absurd():
    assert encoded(graph_of({"flag": np.arange(N) < 3}))[:4, 0].round().tolist() == [8, 8, 8, 0]


def test_the_great_values_of_a_rare_class_stay_apart():
    values = encoded(graph_of({"amount": COUNTS * np.where(np.arange(N) < 4, 10**4, 1)}))[:, 0]
    assert values[:4].min() > values[4:].max() + 1


def test_one_list_of_another_length_is_a_gap():
    features = Encoder.fit_transform(graph_of({"v": [[0.5], *rng.normal(size=(N, 4)).tolist()]}))[1]
    assert (features.known.sum(), features.known[0]) == (N, False)


FILMS = pd.DataFrame({"budget": [np.nan, *COUNTS[1:40]], "genre": ["a", "b"] * 20, "format": "film"})
FILMS["size"] = rng.normal(size=40)
PEOPLE = pd.DataFrame({"budget": "n/a", "size": rng.normal(1e6, 1e4, 160)})


@pytest.fixture(scope="module")
def typed():
    nodes = pd.concat([FILMS.astype({"budget": str}), PEOPLE], ignore_index=True)
    # Each person works on films of one genre.
    edges = [(film, 40 + 2 * rng.integers(80) + film % 2) for film in range(40) for _ in range(30)]
    return graph_of(nodes, edges).with_kinds(["film"] * 40 + ["person"] * 160)


def test_columns_are_encoded_within_their_kind(typed):
    features = Encoder.fit_transform(typed)[1]
    blocks = {block.name: block.matrix for block in features.blocks}
    for block, column in (("numbers of film", "budget"), ("numbers", "size")):
        np.testing.assert_allclose(blocks[block][:40], encoded(graph_of(FILMS[[column]])), atol=1e-6)
    assert not blocks["numbers of film"][40:].any()
    assert set(features.notes) == {
        "genre: category, 2 values, for 'film'",
        "budget: number, for 'film', 1 gap",
        "size: number",
        "format: left out, the same for every node",
    }
    np.testing.assert_array_equal(encoded(typed, Encoder.from_state(*saved(typed))), encoded(typed))


def test_a_column_counts_for_more_if_nodes_that_share_a_neighbour_agree_in_it(typed):
    genre, _, budget, _ = reduced(typed)[:40].std(axis=0)
    assert genre > 1.5 * budget > 0


MONTHS = [
    "janvier",
    "février",
    "mars",
    "avril",
    "mai",
    "juin",
    "juillet",
    "août",
    "septembre",
    "octobre",
    "novembre",
    "décembre",
]


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: f"{day:%a %b %d %H:%M:%S +0000 %Y}",
        lambda day: f"{day:%d%b%Y}".upper(),
        lambda day: f"{day:%Y.%m.%d.}",
        lambda day: f"{day.day} {MONTHS[day.month - 1]} {day.year}",
        lambda day: f"{day:%d. %B %Y}".replace("March", "März").replace("Oct", "Okt"),
        lambda day: f"{day:%d de %B de %Y}".replace("January", "enero").replace("December", "diciembre"),
    ],
)
def test_dates_of_other_programs_and_languages(spell):
    days = TIMES.normalize()
    np.testing.assert_array_equal(encoded(graph_of({"t": days.map(spell)})), encoded(graph_of({"t": days})))


def test_months_as_excel_writes_them_beside_the_zero_dates_of_mysql():
    months = pd.Series(TIMES.to_period("M").to_timestamp()).mask(np.arange(N) % 3 == 0)
    cells = months.dt.strftime("%b-%y").fillna("0000-00-00")
    np.testing.assert_array_equal(encoded(graph_of({"t": cells})), encoded(graph_of({"t": months})))
