"""The tokens of a text column, computed by an ONNX graph exactly as by the kernel."""

import sys
from typing import Any

import numpy as np

from sklearn_ftrl._features.kinds.tokens import (
    ACCENT,
    FACTORS,
    N_LISTED_CHARACTERS,
    PAIR_FACTOR,
    PRIME,
    WHOLE_WORD,
    character_codes,
)


def tokens_in_onnx(graph: Any, texts: str, known: np.ndarray) -> tuple[str, str]:
    """Add what `Tokens` computes; return each token's place among the known, and the norms.

    The places are padded with ``len(known)``, which an unknown token gets too.
    """
    listed = character_codes()
    # Beyond the listed characters, the graph needs only those that are known words.
    later = np.r_[N_LISTED_CHARACTERS:0xD800, 0xE000 : sys.maxunicode + 1]
    later = later[np.isin(later * FACTORS[0] % PRIME, known)]
    points = np.r_[0:N_LISTED_CHARACTERS, later]
    codes = np.r_[listed, np.full(len(later), WHOLE_WORD)]
    # One table holds all: a whole word's code point is negated, and put below the other codes.
    table = np.where(codes == WHOLE_WORD, WHOLE_WORD - points, codes).tolist()
    characters = graph.add(
        "Tokenizer",
        texts,
        mark=0,
        mincharnum=1,
        pad_value=" ",
        separators=[""],
    )
    # onnx cannot infer this operator's type, and its checker crashes without one before 1.24.
    characters = graph.cast(characters, object)
    keys = [chr(point).encode() for point in points.tolist()]
    found = graph.translate(characters, keys, table, WHOLE_WORD - sys.maxunicode)
    # Two separators in front give each character a predecessor, and empty texts a width.
    code = graph.tensor(graph.add("Pad", found, [0, 2, 0, 0]))
    is_whole = code.is_below(ACCENT)
    is_in_word = (code * -1).is_below(0) + code.is_below(0) - is_whole
    is_start = is_whole + is_in_word - is_in_word * is_in_word.previous()
    value = code * (code * -1).is_below(0) + (code * -1 + WHOLE_WORD) * is_whole
    word, is_hashed = is_start.running_sum(), (value * -1).is_below(0)
    n_before = is_hashed.running_sum() - is_hashed
    place = n_before - (n_before * is_start).sum_by(word).take(word)
    factor = graph.tensor(graph.add("Gather", FACTORS, (place % len(FACTORS)).name))
    tokens, is_word = (value * factor % PRIME).sum_by(word) % PRIME, is_start.sum_by(word)
    pairs = ((tokens.previous() + 1) * PAIR_FACTOR + tokens) % PRIME
    is_pair = is_word * is_word.previous()
    # Padding becomes -1, which is no token.
    both = graph.join([((tokens + 1) * is_word - 1).name, ((pairs + 1) * is_pair - 1).name])
    places = graph.translate(both, [*known.tolist(), -1], range(len(known) + 1), len(known))
    n_tokens = graph.add("ReduceSum", graph.cast((is_word + is_pair).name, np.float64), [1])
    return places, graph.add("Sqrt", graph.add("Max", n_tokens, 1.0))
