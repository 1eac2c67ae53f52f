import numpy as np
import pyarrow as pa
import pytest

from fewnode.io.dialect import Dialect
from fewnode.io.source import Source
from fewnode.io.tables import open_table
from fewnode.tables.columns import matches
from fewnode.tables.numbers import LIKE_A_NUMBER, Notation, read_numbers

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("352|1.6K|2k|1.2M|3B|4 bn|1.5 million|2万", [352, 1600, 2000, 1.2e6, 3e9, 4e9, 1.5e6, 2e4]),
        ("12|1,6 Mio.|3 Tsd.", [12, 1.6e6, 3000]),
        ("350k|1.2m", [350e3, 1.2e6]),
        ("£1.2m|£900", [1.2e6, 900]),
        ("12 m|15|30 m|1.5 km", [12, 15, 30, 1500]),
        ("512 MB|900 MB|2 GB|5 B", [512, 900, 2000, 5e-6]),
        ("87 views|1.2K views|1 view", [87, 1200, 1]),
        ("7 kg|8 KG|9 apples|7 kg", [7, 8, NAN, 7]),
        (
            "USD 352.91|EUR5|-CHF 1'234.50|12 USD|(USD 3)|US$ 4|1.2M USD",
            [352.91, 5, -1234.5, 12, -3, 4, 1.2e6],
        ),
        ("R$ 1.234,56|1 234,5 zł|12,- €|kr. 7|3,5 kr", [1234.56, 1234.5, 12, 7, 3.5]),
        ("1,234,567|12,34,567|1\u202f234|1\u00a0234|1’234|1_234_567", [1234567] * 2 + [1234] * 3 + [1234567]),
        ("1.234.567|1.234|12", [1234567, 1234, 12]),
        ("352.91|7.5|1.234,5", [352.91, 7.5, 1234.5]),
        ("0,567|1,234", [0.567, 1.234]),
        ("1000+|>5|~3|−2|7-|1e3|12%", [1000, 5, 3, -2, -7, 1000, 12]),
    ],
)
def test_numbers_as_people_type_them(cells, values):
    cells = pa.array(cells.split("|"))
    np.testing.assert_allclose(read_numbers(cells).values, values)
    assert matches(cells, LIKE_A_NUMBER).all()


def test_words_for_a_gap():
    words = ["n.a.", "N/A", "n. a.", "k.A.", "(null)", "not available", "TBD", "..", "#DIV/0!", None]
    numbers = read_numbers(pa.array(["1", "ask", *words]))
    assert np.isnan(numbers.values[1:]).all()
    assert np.flatnonzero(numbers.unread).tolist() == [1]


@pytest.mark.parametrize(
    ("rows", "decimal", "first"),
    [
        (["a;1.607;x", "b;352;x"], None, 1607),
        (["a;1,607;x", "b;352;x"], None, 1607),
        (["a;1.200;x", "b;2;x"], None, 1200),
        (["a;1.607;2,5", "b;2;x"], None, 1607),
        ([f"a;1.{600 + row};x" for row in range(30)] + ["b;352;x", "c;1.5;x"], None, 1600),
        (["a;1.607;2.5", "b;352;x"], None, 1.607),
        (["a;1.607;x", "b;352;x", "c;1.61;x"], None, 1.607),
        (["a;1.607;x", "b;352;x"], ".", 1.607),
        (["a;1,125;x", "b;2;x"], None, 1.125),
        (["a,1.125,x", "b,2,x"], None, 1.125),
        (['a,"1,125",x', "b,2,x"], None, 1125),
    ],
)
def test_the_file_shows_what_a_mark_before_three_digits_means(put, rows, decimal, first):
    header = rows[0][1].join(["id", "count", "other"])
    sheet = open_table(Source.at(put("n.csv", "\n".join([header, *rows]))), Dialect(decimal=decimal), "nodes")
    assert read_numbers(sheet.head["count"], sheet.decimal).values[0] == first


def test_an_earlier_notation_sets_the_unit_and_settles_doubts():
    numbers = read_numbers(pa.array(["1,250 kg", "2 kg"]), "", Notation(".", "g"))
    assert numbers.values.tolist() == [1_250_000, 2000]


def test_the_legacy_reading_drops_a_shared_suffix():
    legacy = Notation(".", legacy=True)
    assert read_numbers(pa.array(["1.6K", "352", "1.607"]), "", legacy).values.tolist() == [1.6, 352, 1.607]
    np.testing.assert_array_equal(read_numbers(pa.array(["1K", "2M", "3"]), "", legacy).values, [NAN, NAN, 3])
