"""Regression from a raw table: the encodings, and a scikit-learn estimator."""

from importlib.util import find_spec

if not (find_spec("sklearn") and find_spec("narwhals")):
    raise ModuleNotFoundError(
        "pinvkit.regression needs scikit-learn and narwhals: pip install 'pinvkit[regression]'"
    )

from pinvkit.regression._encoding import Encoding, encode
from pinvkit.regression._estimator import LinearRegression
from pinvkit.regression._inference import Estimate
from pinvkit.regression._summary import Summary

__all__ = ["Encoding", "Estimate", "LinearRegression", "Summary", "encode"]
