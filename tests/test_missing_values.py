"""Missing times and masked entries are refused with their position, in whatever they arrive."""

import numpy as np
import pandas as pd
import pytest

import pinvkit

DAYS = np.array([1, 2, "NaT"], "m8[D]")
MASKED = np.ma.masked_equal([1.0, 2, -9999], -9999)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (DAYS, r"NaT at \(2,\)"),
        (pd.Series(DAYS + np.datetime64("2020-01-01")), r"NaT at \(2,\)"),
        (pd.DataFrame({"u": [1, 2, 3], "wait": DAYS}), r"'wait' of b holds NaT at \(2,\)"),
        ([1.0, 2.0, pd.NaT], r"b\[2\] is NaN \(or missing\)"),
        (np.array([1.0, 2.0, DAYS[2]], object), r"b\[2\] is NaN \(or missing\)"),
        (np.array([1.0, 2.0, DAYS[0]], object), "timedelta64"),
        (MASKED, r"masked entries, the first at \(2,\)"),
        (list(MASKED[:, None]), r"masked entries, the first at \(2, 0\)"),
    ],
)
def test_the_position_is_given(y, message):
    with pytest.raises(ValueError, match=message):
        pinvkit.lstsq(np.eye(3), y)
