"""Sparse matrices whose arrays have been damaged at random."""

import numpy as np
import pytest
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import to_canonical_csr

EXTREMES = [-(2**31), -1, 0, 1, 5, 6, 7, 2**31 - 1]
ARRAYS = {
    "csr": ["indptr", "indices", "data"],
    "csc": ["indptr", "indices", "data"],
    "bsr": ["indptr", "indices", "data"],
    "coo": ["row", "col", "data"],
}


def damage(array, rng):
    array = array.copy()
    kind = rng.integers(5)
    if kind == 0:
        return array[: rng.integers(len(array) + 1)]
    if kind == 1:
        return array.astype(rng.choice(["i1", "u4", "i8", "u8", ">i4", "f4"]))
    if kind == 2:
        return np.repeat(array, 2, axis=0)[:: rng.integers(1, 3)]
    if len(array):
        array[rng.integers(len(array))] = rng.choice(EXTREMES).astype(array.dtype)
    return array


def plainly(X):
    """Read a matrix entry by entry, without SciPy's kernels."""
    dense = np.zeros(X.shape)
    if X.format == "coo":
        np.add.at(dense, (X.row, X.col), X.data)
        return dense
    target = dense.T if X.format == "csc" else dense
    for major in range(len(target)):
        for entry in range(int(X.indptr[major]), int(X.indptr[major + 1])):
            target[major, X.indices[entry]] += X.data[entry].item()
    return dense


@pytest.mark.parametrize("format_", ARRAYS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_matrix_is_refused_or_read_for_what_it_holds(format_):
    rng, n_refused = np.random.default_rng(0), 0
    for _ in range(1000):
        dense = rng.integers(1, 9, (7, 6)) * (rng.random((7, 6)) < 0.4) * 1.0
        X = sp.bsr_array(dense, blocksize=(1, 1)).asformat(format_)
        for name in rng.choice(ARRAYS[format_], rng.integers(1, 3)):
            setattr(X, name, damage(getattr(X, name), rng))
        try:
            checked = to_canonical_csr(X)
        except ValueError as error:
            assert "malformed" in str(error)
            n_refused += 1
            continue
        np.testing.assert_array_equal(plainly(checked), plainly(X))
        assert all(
            (np.diff(row) > 0).all() for row in np.split(checked.indices, checked.indptr)
        )
    assert 200 < n_refused < 900


def test_indices_changed_after_scipy_found_them_canonical_are_still_sorted():
    X = sp.csr_array([[1.0, 2.0]])
    assert X.has_canonical_format
    X.indices[:] = [1, 0]
    assert to_canonical_csr(X).data.tolist() == [2, 1]


def test_a_list_of_lists_with_an_index_beyond_its_shape_is_refused():
    X = sp.lil_array(np.eye(3))
    X.rows[0][0] = 10**6
    with pytest.raises(ValueError, match="outside its shape"):
        to_canonical_csr(X)
