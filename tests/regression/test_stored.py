"""Models that release 0.1.0 pickled. stored/make.py wrote the file with the many options."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

STORED = Path(__file__).with_name("stored")
CASES = pickle.loads((STORED / "0.1.0-options.pickle").read_bytes())
NEW_PARAMETERS = {"errors": "classical", "missing": "error", "unseen": "error"}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def as_input(x):
    return pd.DataFrame(x) if isinstance(x, dict) else np.asarray(x)


@pytest.mark.parametrize("name", ["npk", "array"])
def test_the_samples(name):
    x, predicted, r2, model = pickle.loads((STORED / f"0.1.0-{name}.pickle").read_bytes())
    assert_allclose(model.predict(as_input(x)), predicted, rtol=1e-13)
    assert model.summary().r2[0] == r2 and f"R^2 {r2:.4f}" in str(model.summary())


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
@pytest.mark.parametrize("state", ["fresh", "printed", "stored again"])
def test_a_model_opens_whole(case, state):
    model = pickle.loads(case["models"][state == "printed"])
    if state == "stored again":
        model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.predict(as_input(case["fit"][0])), case["predicted"], 1e-13, 1e-11)
    assert model.get_params() == case["parameters"] | NEW_PARAMETERS
    summary = model.summary()
    for owner, expected in [(model, case["attributes"]), (summary, case["summary"])]:
        for name, value in expected.items():
            assert_array_equal(getattr(owner, name), value, name)
    assert list(map(str, summary.dependencies)) == case["dependencies"]
    assert all(line in str(summary) for line in case["dependencies"])
    assert len(summary.records()) == summary.errors.size and "<table>" in summary._repr_html_()


@pytest.mark.parametrize("name", [name for name in CASES if name != "lone flag"])
def test_a_model_is_cloned_and_refitted(name):
    model, (x, y, weights) = pickle.loads(CASES[name]["models"][0]), CASES[name]["fit"]
    tolerance = 1e-6 if name == "float32" else 1e-9
    for fresh in (clone(model), model):
        predicted = fresh.fit(as_input(x), y, weights).predict(as_input(x))
        assert_allclose(predicted, CASES[name]["predicted"], rtol=0, atol=tolerance)


def test_what_needs_the_covariance_asks_for_a_new_fit():
    model, (x, y, _) = pickle.loads(CASES["drop_first"]["models"][0]), CASES["drop_first"]["fit"]
    stored = pd.DataFrame(model.summary().records())
    with pytest.raises(ValueError, match="fit it again"):
        model.contrast({"age": 1})
    with pytest.raises(ValueError, match="fit it again"):
        model.predict_interval(as_input(x))
    fresh = pd.DataFrame(model.fit(as_input(x), y).summary().records())
    pd.testing.assert_frame_equal(stored, fresh, rtol=1e-8)
