"""Whether a model beats a constant by more than luck would, on rows that it has not learned."""

import math

# Evidence is twice a log-likelihood ratio. Noise reaches this much in a few fits of a hundred.
CHANCE_EVIDENCE = 4.0


def measure_evidence(
    start: float, best: float, n_rows: float, *, is_log_loss: bool
) -> float:
    """Compare two mean losses. Any but the log loss has a free scale, so only its ratio counts."""
    if is_log_loss:
        return 2 * n_rows * (start - best)
    return n_rows * math.log(start / best) if start > 0 and best > 0 else math.inf


def shrink_rounds(n_rounds: float, evidence: float) -> int:
    """Return nearly all the rounds if the evidence is clear, and one if it may be chance."""
    share = 1 - (CHANCE_EVIDENCE / evidence) ** 2 if evidence > CHANCE_EVIDENCE else 0
    return max(1, round(share * n_rounds))
