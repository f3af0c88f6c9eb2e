"""The printed and the notebook forms of a summary."""

import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl

from pinvkit.regression import LinearRegression

RNG = np.random.default_rng(0)
NUMBERS = {f"u{k}": RNG.random(400) * 10.0 ** (k - 20) for k in range(13, 45)}
TABLE = pd.DataFrame({"shop": pd.Categorical(np.arange(400) % 70), **NUMBERS})
TABLE["state"] = RNG.choice(list("abc"), 400)
Y = RNG.standard_normal((400, 2))


def test_a_wide_factor_takes_one_line_and_hides_nothing():
    model = LinearRegression().fit(TABLE, Y[:, 0])
    lines = str(model.summary()).split("\n\n")[1].splitlines()
    rows = {line.split()[0]: line.split()[1:] for line in lines[1:]}
    assert list(rows) == ["intercept", *NUMBERS, "state=a", "state=b", "state=c", "shop"]
    assert rows["shop"][:2] == ["70", "levels,"]
    record = next(r for r in model.summary().records() if r.pop("term") == "state=b")
    np.testing.assert_allclose(np.array(rows["state=b"], float), list(record.values()), rtol=5e-3)


def test_no_line_is_long():
    table = TABLE.rename(columns={"shop": "s" * 200, "state": "two\nlines " * 30})
    table["z" * 300] = np.sin(np.pi * np.arange(400))
    text = str(LinearRegression(errors="robust").fit(table, Y).summary())
    assert max(map(len, text.splitlines())) <= 120 and text.count("lines =c ") == 2


def test_the_columns_of_a_wide_array_are_cut_short():
    summary = LinearRegression().fit(RNG.random((400, 250)), Y[:, 0]).summary()
    assert str(summary).endswith("51 more, in records()") and len(summary.records()) == 251


def test_names_stay_text_in_html():
    name = "<script>alert(1)</script> & $x$"
    table = pd.DataFrame({name: Y[:, 1], "<i>": 2 * Y[:, 1], "<b>": TABLE["shop"]})
    page = ElementTree.fromstring(LinearRegression().fit(table, Y).summary()._repr_html_())
    tags = {"div", "p", "br", "pre", "table", "thead", "tbody", "tr", "th", "td"}
    assert {element.tag for element in page.iter()} <= tags
    assert [row[0].text for row in page.find("table/tbody")] == ["intercept", name, "<i>", "<b>"]


def test_records_make_a_data_frame():
    model = LinearRegression().fit(TABLE, Y)
    table = pl.DataFrame(model.summary().records())
    assert table.columns == ["target", "term", "coefficient", "stderr", "t", "p", "low", "high"]
    second = table.filter(pl.col("target") == 1)
    assert second["term"].to_list() == ["intercept", *model.feature_names_]
    assert second["stderr"].to_list() == [model.intercept_stderr_[1], *model.stderr_[1]]


def test_reading_a_summary_does_not_grow_the_pickle():
    model = LinearRegression().fit(TABLE, Y)
    before = len(pickle.dumps(model))
    assert model.summary().records() and model.summary().dependencies
    assert len(pickle.dumps(model)) == before
