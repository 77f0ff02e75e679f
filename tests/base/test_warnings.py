"""A doubt about the data is a `DataWarning`, which points at the user's own line."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from sklearn_ftrl import DataWarning, FTRLRegressor, GBDTRegressor, RpropRegressor

FRAME = pd.DataFrame({"shop": list("abcd") * 25, "size": np.arange(100.0)})
Y = np.arange(100) % 4


@pytest.mark.parametrize("family", [GBDTRegressor, FTRLRegressor, RpropRegressor])
@pytest.mark.parametrize(
    "wrap", [lambda model: model, make_pipeline], ids=["alone", "piped"]
)
def test_a_warning_names_the_callers_file(family, wrap):
    model = wrap(family()).fit(FRAME, Y)
    with pytest.warns(DataWarning, match="never saw") as caught:
        model.predict(FRAME.assign(shop=list("wxyz") * 25))
    assert [warning.filename for warning in caught] == [__file__]
