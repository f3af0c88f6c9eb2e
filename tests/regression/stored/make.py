"""Write 0.1.0-options.pickle. Run it with release 0.1.0 installed.

Each entry holds a fitted model, the arguments of its fit, and all that the model then reported.
Tables are stored as dicts of lists, so that the file does not depend on a release of pandas.
"""

import pickle
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import pinvkit
from pinvkit.regression import LinearRegression

ROWS = 24


def record(model, x, y, weights=None):
    data = pd.DataFrame(x) if isinstance(x, dict) else x
    model.fit(data, y, weights)
    stored = pickle.dumps(model)
    summary = model.summary()
    return {
        "models": [stored, pickle.dumps((str(summary), model)[1])],  # before and after printing
        "fit": (x, y, weights),
        "parameters": model.get_params(),
        "predicted": model.predict(data),
        "attributes": {name: value for name, value in vars(model).items() if _is_plain(name)},
        "summary": {name: getattr(summary, name) for name in ("names", "errors", "loss", "r2")},
        "dependencies": list(map(str, summary.dependencies)),
    }


def _is_plain(name):
    return name.endswith("_") and name != "encoding_"


def main():
    if hasattr(LinearRegression, "contrast"):
        raise SystemExit(f"{pinvkit.__file__} is not release 0.1.0")
    rng = np.random.default_rng(0)
    table = {
        "sex": rng.choice(["F", "M"], ROWS).tolist(),
        "age": rng.integers(20, 60, ROWS).tolist(),
        "state": rng.choice(["AR", "CO", "DE"], ROWS).tolist(),
    }
    times = {
        "at": [datetime(2026, 3, 1) + timedelta(hours=h) for h in rng.permutation(ROWS).tolist()],
        "wait": [timedelta(minutes=m) for m in rng.integers(1, 90, ROWS).tolist()],
        "day": [datetime(2026, 3, d) for d in rng.integers(1, 4, ROWS).tolist()],
    }
    targets, weights = rng.standard_normal((ROWS, 2)), rng.integers(0, 4, ROWS)
    y, (net, tax) = targets[:, 0], rng.random((2, ROWS), np.float32)
    cases = {
        "weights": record(LinearRegression(scale={"age": 100}), table, y, weights),
        "targets": record(LinearRegression("householder"), table, targets),
        "sgd": record(LinearRegression("sgd", random_state=0, epochs=50), table, y),
        "ridge": record(LinearRegression(ridge=2.0), table, y),
        "drop_first": record(LinearRegression(encoding="drop_first"), table, y),
        "no intercept": record(LinearRegression(fit_intercept=False), table, y),
        "lone flag": record(LinearRegression(fit_intercept=False), {"sex": table["sex"]}, y),
        "times": record(LinearRegression(factors=["day"]), times, y),
        "float32": record(LinearRegression(), np.c_[net, tax, net + tax], y),
        "zeros": record(LinearRegression(fit_intercept=False), np.zeros((ROWS, 2)), y),
    }
    Path(__file__).with_name("0.1.0-options.pickle").write_bytes(pickle.dumps(cases))


if __name__ == "__main__":
    main()
