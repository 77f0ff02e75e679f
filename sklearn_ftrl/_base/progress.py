"""Reports on a running fit: a progress bar, and scikit-learn's callbacks if it has them."""

from collections.abc import Callable
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import get_routing_for_object

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Stands in before scikit-learn 1.9."""

    def with_callbacks(method: Any) -> Any:
        return method


class Progress:
    """A context around the rounds of one fit.

    Parameters
    ----------
    estimator
        Supplies ``verbose`` and the callbacks.
    max_rounds
        The most rounds that there can be.
    fitted_attributes
        Returns the attributes of a model that stops now. Called only if a callback asks
        for the fitted estimator.
    X, y, sample_weight
        For the callbacks.
    """

    def __init__(
        self,
        estimator: Any,
        max_rounds: int,
        fitted_attributes: Callable[[], dict[str, Any]],
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
    ) -> None:
        self._at_begin, self._at_end = (
            {
                "estimator": estimator,
                "X": X,
                "y": y,
                "metadata": _metadata_for(hook, estimator, sample_weight),
            }
            for hook in ("on_fit_task_begin", "on_fit_task_end")
        )
        self._fitted_attributes = fitted_attributes
        self._bar = self._fit = self._round = None
        if hasattr(estimator, "set_callbacks"):
            self._fit = estimator._init_callback_context(max_subtasks=max_rounds)
        if estimator.verbose:
            from tqdm.auto import tqdm

            self._bar = tqdm(total=max_rounds, desc=type(estimator).__name__, unit="round")

    def __enter__(self) -> "Progress":
        if self._fit is not None:
            self._fit.call_on_fit_task_begin(**self._at_begin)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
        if self._fit is not None and error_type is None:
            self._end(self._fit)

    def expect(self, n_more_rounds: int) -> None:
        """Correct the bar, once the number of rounds to come is known."""
        if self._bar is not None:
            self._bar.total = self._bar.n + n_more_rounds

    def begin_round(self) -> None:
        """Announce a round."""
        if self._fit is not None:
            self._round = self._fit.subcontext(task_name="round")
            self._round.call_on_fit_task_begin(**self._at_begin)

    def end_round(self, **losses: float) -> bool:
        """Show the round's losses; return whether a callback wants the fit to stop."""
        if self._bar is not None:
            self._bar.set_postfix(losses, refresh=False)
            self._bar.update()
        return self._round is not None and self._end(self._round)

    def _end(self, task: Any) -> bool:
        return bool(
            task.call_on_fit_task_end(
                reconstruction_attributes=self._fitted_attributes, **self._at_end
            )
        )


def _metadata_for(hook: str, estimator: Any, sample_weight: Any) -> dict[str, Any]:
    """Offer the weights only if a callback takes them; a router refuses what none asked for."""
    is_routed = get_config()["enable_metadata_routing"]
    is_taken = sample_weight is not None and any(
        not (is_routed and hasattr(callback, "get_metadata_routing"))
        or get_routing_for_object(callback).consumes(hook, ["sample_weight"])
        for callback in getattr(estimator, "_skl_callbacks", ())
    )
    return {"sample_weight": sample_weight} if is_taken else {}
