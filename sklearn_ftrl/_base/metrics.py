"""The ``scoring`` parameter: one metric, or a list or dict of which the first decides."""

from typing import Any, NamedTuple


def is_loss(metric: Any) -> bool:
    return isinstance(metric, str) and metric == "loss"


class Metrics(NamedTuple):
    by_name: dict[str, Any]
    is_listed: bool

    @classmethod
    def of(cls, scoring: Any) -> "Metrics":
        if not isinstance(scoring, list | tuple | dict):
            return cls({scoring if isinstance(scoring, str) else "score": scoring}, False)
        has_names = scoring and all(isinstance(name, str) for name in scoring)
        if not has_names or len(set(scoring)) < len(scoring):
            raise ValueError(
                "scoring must be a list of distinct metrics' names, or a dict from names to "
                f"scorers, got {scoring!r}."
            )
        return cls(
            scoring if isinstance(scoring, dict) else {name: name for name in scoring}, True
        )

    @property
    def first(self) -> Any:
        return next(iter(self.by_name.values()))

    @property
    def has_loss(self) -> bool:
        return any(map(is_loss, self.by_name.values()))

    @property
    def scorers(self) -> list[Any]:
        """The metrics other than the loss, which need an estimator and rows in memory."""
        return [metric for metric in self.by_name.values() if not is_loss(metric)]
