"""Reports on a running fit: a progress bar, and scikit-learn's callbacks if it has them."""

from collections.abc import Callable
from types import SimpleNamespace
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
    """A context around all the rounds of one fit.

    ``estimator`` is the user's, which has ``verbose`` and the callbacks. The callbacks get X, y
    and the weights as the user passed them.
    """

    def __init__(
        self, estimator: Any, X: Any = None, y: Any = None, weights: Any = None
    ) -> None:
        self._estimator, common = estimator, {"estimator": estimator, "X": X, "y": y}
        self._at_begin, self._at_end = (
            common | {"metadata": _metadata_for(hook, estimator, weights)}
            for hook in ("on_fit_task_begin", "on_fit_task_end")
        )
        self._bar: Any = None
        self._fit: Any = None
        self.was_stopped = False  # By a callback.
        # How many times the rounds will be run: for each model, a trial and a refit, or once.
        self.n_runs = 1

    @classmethod
    def silent(cls) -> "Progress":
        """Return one that reports to nobody."""
        return cls(SimpleNamespace(verbose=0))

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def finish(self, fitted: Any) -> None:
        """Report the values with which the fit has ended."""
        if self._fit is not None:
            self._end(self._fit, lambda: fitted)

    def expect(self, n_rounds: int, model_so_far: Callable[[], Any], name: str) -> None:
        """Announce a run of rounds, which is a task of its own if there are several.

        ``model_so_far`` gives the fitted values, if a callback wants it.
        """
        estimator, is_alone = self._estimator, self.n_runs == 1
        self._model_so_far = model_so_far
        if self._fit is None and hasattr(estimator, "set_callbacks"):
            self._fit = estimator._init_callback_context(
                max_subtasks=n_rounds if is_alone else self.n_runs
            )
            self._fit.call_on_fit_task_begin(**self._at_begin)
        self._run = self._fit
        if self._fit is not None and not is_alone:
            self._run = self._fit.subcontext(task_name=name, max_subtasks=n_rounds)
            self._run.call_on_fit_task_begin(**self._at_begin)
        title = type(estimator).__name__ + ("" if is_alone else f", {name}")
        if self._bar is not None:
            self._bar.total = self._bar.n + n_rounds
            self._bar.set_description(title, refresh=False)
        elif estimator.verbose:
            from tqdm.auto import tqdm

            self._bar = tqdm(total=n_rounds, desc=title, unit="round")

    def end_run(self) -> None:
        if self._run is not self._fit:
            self.was_stopped |= self._end(self._run, self._model_so_far)
        # Without a reference to the trainer, its rows can be freed.
        self._model_so_far = dict

    def begin_round(self) -> None:
        if self._fit is not None:
            self._round = self._run.subcontext(task_name="round")
            self._round.call_on_fit_task_begin(**self._at_begin)

    def end_round(self, scores: Any, *, is_loss: bool) -> None:
        if self._bar is not None:
            name, sign = ("loss", -1) if is_loss else ("score", 1)
            labelled = zip((name, f"validation_{name}"), scores, strict=True)
            shown = {label: sign * score for label, score in labelled if score is not None}
            self._bar.set_postfix(shown, refresh=False)
            self._bar.update()
        if self._fit is not None:
            # Cheaper for a callback than asking for the model so far.
            self._round.validation_score = scores.validation
            self.was_stopped = self._end(self._round, self._model_so_far)

    def _end(self, task: Any, model: Callable[[], Any]) -> bool:
        should_stop = task.call_on_fit_task_end(
            reconstruction_attributes=lambda: model().attributes(), **self._at_end
        )
        return bool(should_stop)


def _metadata_for(hook: str, estimator: Any, sample_weight: Any) -> dict[str, Any]:
    """Pass the weights only if a callback takes them, or metadata routing would raise."""
    is_routed = get_config()["enable_metadata_routing"]
    is_taken = sample_weight is not None and any(
        not (is_routed and hasattr(callback, "get_metadata_routing"))
        or get_routing_for_object(callback).consumes(hook, ["sample_weight"])
        for callback in getattr(estimator, "_skl_callbacks", ())
    )
    return {"sample_weight": sample_weight} if is_taken else {}
