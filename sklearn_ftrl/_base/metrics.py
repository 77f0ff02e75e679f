"""The ``scoring`` parameter: one metric, or a list or dict of which the first decides."""

from typing import Any


def has_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | dict)


def is_loss(metric: Any) -> bool:
    return isinstance(metric, str) and metric == "loss"


def name_metrics(scoring: Any) -> dict[str, Any]:
    """Return the metrics by name, in their order."""
    if not has_several(scoring):
        return {scoring if isinstance(scoring, str) else "score": scoring}
    has_names = scoring and all(isinstance(name, str) for name in scoring)
    if not has_names or len(set(scoring)) < len(scoring):
        raise ValueError(
            "scoring must be a list of distinct metrics' names, or a dict from names to "
            f"scorers, got {scoring!r}."
        )
    return scoring if isinstance(scoring, dict) else {name: name for name in scoring}
