"""Weights, scores and uncertainty, derived from an FTRL state when they are asked for."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from sklearn_ftrl._base.matrices import Matrix, as_sparse_output
from sklearn_ftrl._features.read.columns import compact
from sklearn_ftrl._kernels.linear import ftrl_rows, ftrl_update
from sklearn_ftrl._linear.state import State, Terms
from sklearn_ftrl._linear.visits import count_block_rows, open_reader

# Turns cells (n_cells, 2, n_outputs) into one number for each cell and output.
Derivation = Callable[[Terms, np.ndarray], np.ndarray]


def derive_weights(terms: Terms, cells: np.ndarray) -> np.ndarray:
    """Return w = −S(z, l1) / D."""
    weights = np.empty((len(cells), cells.shape[2]))
    ftrl_update.weigh_cells(terms, np.require(cells, None, ("C", "A")), weights)
    return weights


def derive_curvatures(terms: Terms, n: np.ndarray) -> np.ndarray:
    """Return D, given sums of squared gradients whose last axis is the lane."""
    inverse_rate, _, ridge = terms.table
    return (terms.initial_accumulator + n) ** terms.exponent * inverse_rate + ridge


def _derive_step_sizes(terms: Terms, cells: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / derive_curvatures(terms, cells[:, 1])


def coefficients(state: State, setting: int) -> np.ndarray | sp.csr_matrix:
    """Return weights of shape (n_outputs, n_features), as CSR after `sparsify`."""
    if not state.is_sparsified:
        return weights_of(state, setting, None).T
    columns, weights = held_weights(state, setting)
    held = sp.csr_matrix(weights.T)
    arrays = held.data, columns[held.indices], held.indptr
    return as_sparse_output(sp.csr_matrix(arrays, (state.n_outputs, state.n_features)))


def held_weights(state: State, setting: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rising columns that were learned, and their (n_columns, n_outputs) weights."""
    held = state if state.columns is not None else state.compact()
    assert held.columns is not None
    return held.columns, _derive(held, setting, derive_weights)


def weights_of(state: State, setting: int, columns: np.ndarray | None) -> np.ndarray:
    """Return (n_columns, n_outputs) weights of the given columns, or of all."""
    if columns is not None or state.is_full:
        return _derive(state, setting, derive_weights, columns)
    held, found = held_weights(state, setting)
    weights = np.zeros((state.n_features, state.n_outputs))
    weights[held] = found
    return weights


def _derive(
    state: State, setting: int, derive: Derivation, columns: np.ndarray | None = None
) -> np.ndarray:
    """Apply a derivation to one setting's cells: those of some columns, or all that are held."""
    terms, _ = _terms_of(state, setting)
    if columns is None:
        return derive(terms, state.cells[:-1, :, setting :: state.n_settings])
    return derive(terms, state.cells_of(columns, setting))


def intercepts(state: State, setting: int) -> np.ndarray:
    """Return the intercept of each output."""
    return _derive_for_intercept(state, setting, derive_weights) + state.start_scores


def scores(state: State, setting: int, X: Matrix) -> np.ndarray:
    """Return raw predictions of shape (n_rows, n_outputs)."""
    products = _multiply(state, setting, X, derive_weights, absolute=False)
    if not np.isfinite(products).all():
        raise ValueError("X holds values so large that a prediction overflows. Scale it.")
    products += intercepts(state, setting)
    return products


def uncertainty(state: State, setting: int, X: Matrix) -> np.ndarray:
    """Return Σ|x|/D over each row's features and the intercept, as (n_rows, n_outputs)."""
    products = _multiply(state, setting, X, _derive_step_sizes, absolute=True)
    if state.rule.fit_intercept:
        products += _derive_for_intercept(state, setting, _derive_step_sizes)
    return products


def _terms_of(state: State, setting: int) -> tuple[Terms, ...]:
    if not 0 <= setting < state.n_settings:
        raise ValueError(f"This FTRL state has no setting {setting}.")
    if state.n_settings == 1:
        return state.terms
    lanes = slice(setting, None, state.n_settings)
    return tuple(t._replace(table=t.table[:, lanes].copy()) for t in state.terms)


def _derive_for_intercept(state: State, setting: int, derive: Derivation) -> np.ndarray:
    _, terms = _terms_of(state, setting)
    return derive(terms, state.cells[-1:, :, setting :: state.n_settings])[0]


def _multiply(
    state: State, setting: int, X: Matrix, derive: Derivation, *, absolute: bool
) -> np.ndarray:
    """Multiply X by derived numbers.

    They are derived for each entry of X, each column in use or each feature: whichever is least.
    """
    columns, reader = None, open_reader(X)
    if sp.issparse(X) and len(X.indices) * state.n_outputs < state.n_features:
        columns, entries = X.indices, np.arange(len(X.indices))
    elif sp.issparse(X) and (not state.is_full or len(X.indices) < state.n_features):
        columns, entries = compact(X.indices, state.n_features)
    if columns is not None:
        reader = ftrl_rows.RowReader(X.data, entries.astype(X.indptr.dtype), X.indptr)
    elif not state.is_full:
        columns = np.arange(state.n_features)
    table = np.ascontiguousarray(_derive(state, setting, derive, columns))
    products = np.empty((X.shape[0], state.n_outputs))
    block_rows = count_block_rows(X, state.n_outputs)
    for start in range(0, len(products), block_rows):
        block = products[start : start + block_rows]
        ftrl_rows.multiply(reader, start, table, absolute, block)
    return products
