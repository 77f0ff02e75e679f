import pytest

from sklearn_ftrl._trees.binning import bins


@pytest.fixture(autouse=True)
def sparse_storage_for_few_features(monkeypatch):
    """Let narrow test matrices reach the kernels for sparse features."""
    monkeypatch.setattr(bins, "MIN_SPARSE_FEATURES", 0)
