"""Giving some columns of a stream's encoder the features that another encoder has for them."""

from dataclasses import replace

import numpy as np

from sklearn_ftrl._features.blocks import Block
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.kinds.numbers import ScaledNumbers


def splice(
    old: TableEncoder, fresh: TableEncoder, changed: list[int]
) -> tuple[TableEncoder, np.ndarray]:
    """Return the encoder, and the place there of each old feature, or -1 if it is gone."""
    blocks: list[Block] = []
    if fresh.scaled_numbers:
        blocks.append(_splice_numbers(old.scaled_numbers, fresh.scaled_numbers, changed))
    vocabularies = []
    for encoder, is_changed in (old, False), (fresh, True):
        others = (*encoder.lookups, *encoder.other_blocks)
        blocks += [b for b in others if (b.columns[0] in changed) == is_changed]
        vocabularies += [
            v for v in encoder.vocabularies if (v.column in changed) == is_changed
        ]
    encoder = replace(fresh.with_blocks((), ()), vocabularies=())
    encoder = encoder.with_blocks(blocks, vocabularies)
    # The features that stay keep their order.
    was_kept, is_kept = (
        ~np.isin(np.concatenate([block.sources[:, 0] for block in one.blocks]), changed)
        for one in (old, encoder)
    )
    places = np.full(len(was_kept), -1)
    places[was_kept] = np.flatnonzero(is_kept)
    return encoder, places


def _splice_numbers(
    old: ScaledNumbers | None, fresh: ScaledNumbers, changed: list[int]
) -> ScaledNumbers:
    if old is None:
        return fresh
    was_kept, is_kept = (~np.isin(one.columns, changed) for one in (old, fresh))
    arrays = {}
    for name in ("centres", "scales", "lows", "highs", "ends"):
        ours, theirs = getattr(old, name), getattr(fresh, name)
        if ours is not None and theirs is not None:
            arrays[name] = theirs.copy()
            arrays[name][..., is_kept] = ours[..., was_kept]
    flagged = set(old.flagged).difference(changed) | set(fresh.flagged).intersection(
        changed
    )
    return replace(fresh, flagged=tuple(sorted(flagged)), **arrays)
