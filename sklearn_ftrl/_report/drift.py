"""How later rows differ from those of training: in gaps, in range, or in unseen levels."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._features.features import Features
from sklearn_ftrl._features.matrix import MatrixFeatures
from sklearn_ftrl._features.naming import Namer, format_value
from sklearn_ftrl._features.profile import QUANTILES, Profile, least_drift


def find_drift(features: Features, X: Any) -> dict[int, str]:
    """Return a few words for each column that has drifted, by position."""
    if (profile := features.profile) is None:
        raise ValueError(
            "This model has no summaries of its columns to compare X with. They are kept by fit, "
            "with no hasher, on a frame or a dense array of up to 2,048 columns. Leave X out."
        )
    if isinstance(features, MatrixFeatures):
        features = replace(features, needs_finite=False)  # So that gaps are not filled in.
    checked = features.read(X)
    later, values = profile.of_later_rows(checked)
    found, namer = _find_unseen(features, checked, profile.n_rows), Namer(features)
    for position in range(features.columns.count):
        if words := _compare(profile, later, position, values[:, position], namer):
            found[position] = "; ".join(filter(None, (words, found.get(position))))
    return found


def _compare(
    profile: Profile, later: Profile, position: int, values: np.ndarray, namer: Namer
) -> str:
    findings, was, now = [], profile.missing[position], later.missing[position]
    if abs(now - was) > least_drift(profile.n_rows, later.n_rows):
        findings.append(f"{now:.0%} missing, against {was:.0%}")
    moves = abs(later.ranks[..., position] - profile.ranks[..., position])
    if moves.max() > least_drift(profile.n_rows * (1 - was), later.n_rows * (1 - now)):
        ends = np.nanquantile(values, QUANTILES[[0, -1]], method="lower")
        low, high, was_low, was_high = (
            format_value(float(end), namer.kind(position), 3)
            for end in (*ends, *profile.cuts[[0, -1], position])
        )
        findings.append(f"mostly {low} to {high}, against {was_low} to {was_high}")
    return "; ".join(findings)


def _find_unseen(features: Features, table: Any, n_rows: int) -> dict[int, str]:
    """Levels that occurred once in training say how many unseen ones to expect."""
    found = {}
    for known in features.encoder.vocabularies if features.encoder else ():
        codes = known.encode(table.categories(known.column))
        is_unseen = codes[codes != len(known.levels)] > len(known.levels)
        share, usual = is_unseen.sum() / max(len(is_unseen), 1), known.singleton_share
        if share - usual > least_drift(n_rows, len(is_unseen)):
            owner = int(table.schema.owners[known.column])
            found[owner] = f"{share:.0%} unseen levels, against {usual:.0%} expected"
    return found
