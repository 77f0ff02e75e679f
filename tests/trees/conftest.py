import pytest

from sklearn_ftrl._trees.binning import bins


@pytest.fixture(params=["default", "by_entry"])
def either_storage(request, monkeypatch):
    """Run a test as users would, and again with its few sparse features stored by entry."""
    if request.param == "by_entry":
        monkeypatch.setattr(bins, "MIN_SPARSE_FEATURES", 0)
