"""A grid of FTRL classifiers, trained side by side in the same passes over the rows."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from sklearn_ftrl._base.commit import between_updates
from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.parameters import check_integer, is_auto
from sklearn_ftrl._base.persistence import require
from sklearn_ftrl._base.pooling import hash_pairs
from sklearn_ftrl._base.progress import Progress
from sklearn_ftrl._base.rows import Dataset, Rows, has_several_groups
from sklearn_ftrl._base.stored_state import require_count, stored_attribute
from sklearn_ftrl._batches.learner import INPUT_ATTRIBUTES
from sklearn_ftrl._linear import docs as shared
from sklearn_ftrl._linear.classifier import BaseFTRLClassifier, FTRLClassifier
from sklearn_ftrl._linear.learner import Setting, check_setting, split_by_weights
from sklearn_ftrl._linear.passes import Passes
from sklearn_ftrl._linear.state import Rule, State
from sklearn_ftrl._linear.trainer import Checkpoint, LinearTrainer, pick_best
from sklearn_ftrl._linear.updates import Options, recent_loss

# The automatic grid, in multiples of `FTRLClassifier`'s automatic rate.
AUTO_RATE_FACTORS = (0.25, 1.0, 2.0, 4.0)
GRID_PARAMETERS = ("learning_rate", "l1_regularization", "l2_regularization")


class FTRLClassifierCV(BaseFTRLClassifier):
    __doc__ = f"""An `FTRLClassifier` that picks its learning rate and penalties.

    All the candidates learn in the same passes, and each equals its separate fit. The
    lowest recent progressive loss wins, and every candidate is kept, in `partial_fit` and in a
    `fit` of one pass with ``scoring="loss"`` and no early stopping. Otherwise the best score
    on validation rows wins, and only the winner is kept. Without ``X_val`` those rows are
    held out, and the winner is then trained again on all rows.

    Parameters
    ----------
    {shared.HASHER}
    learning_rate : sequence of float, float or "auto", default="auto"
        The rates to try. ``"auto"`` is 0.25, 1, 2 and 4 times `FTRLClassifier`'s.
    l1_regularization : sequence of float or float, default=0.0
        The factors of ``|w|`` to try.
    l2_regularization : sequence of float or float, default=(0.1, 1.0)
        The factors of ``w² / 2`` to try.
    max_iter : int or "auto", default="auto"
        The most passes that `fit` tries. ``"auto"`` is as in `FTRLClassifier`.
    early_stopping : bool or "auto", default="auto"
        Whether the number of passes is picked too. ``"auto"`` does so whenever there
        are validation rows.
    validation_fraction : float, default=0.2
        The share of rows to hold out. A random split keeps equal rows together.
    warm_start : bool, default=False
        Whether `fit` makes `max_iter` more passes with the winner that it has.
    {shared.UPDATE_PARAMETERS}
    {shared.CLASSIFIER_PARAMETERS}
    {shared.FIT_PARAMETERS}

    Attributes
    ----------
    candidates_ : list of dict
        The learning rate and penalties of each candidate.
    candidate_scores_ : ndarray of shape (n_candidates,)
        What they were ranked by; higher is better.
    best_index_ : int
        The winner's position in both.
    best_params_ : dict
        The winner's parameters.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    {shared.ATTRIBUTES}

    Examples
    --------
    >>> from sklearn_ftrl import FTRLClassifierCV
    >>> X, y = [[1, 0], [0, 1]] * 50, [0, 1] * 50
    >>> model = FTRLClassifierCV(learning_rate=[0.01, 1.0], l2_regularization=0.0)
    >>> model.partial_fit(X, y, classes=[0, 1]).best_params_
    {{'learning_rate': 1.0, 'l1_regularization': 0.0, 'l2_regularization': 0.0}}
    """

    def __init__(
        self,
        *,
        hasher: Any = None,
        learning_rate: Sequence[float] | float | str = "auto",
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.0,
        l1_regularization: Sequence[float] | float = 0.0,
        l2_regularization: Sequence[float] | float = (0.1, 1.0),
        l2_shrinkage: float = 0.0,
        beta: float = 0.1,
        fit_intercept: bool = True,
        scale: bool | str = "auto",
        max_iter: int | str = "auto",
        shuffle: bool = True,
        class_weight: Any = None,
        negative_sampling_rate: float = 1.0,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float = 0.2,
        validation_split: str = "auto",
        n_iter_no_change: int = 2,
        tol: float = 1e-7,
        warm_start: bool = False,
        n_jobs: int | None = None,
        use_locking: bool = False,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self._store_parameters(locals())

    @between_updates
    def get_candidate(self, index: int) -> FTRLClassifier:
        """Return a copy of one candidate, as a classifier that can go on learning.

        Parameters
        ----------
        index : int
            A position in `candidates_`. It must be `best_index_` if only the winner was
            kept.

        Returns
        -------
        FTRLClassifier
        """
        self._require_fitted()
        check_integer("index", index, at_least=0, at_most=len(self.candidates_) - 1)
        if not self._holds_all_candidates() and index != self.best_index_:
            raise ValueError(
                f"Only the winner, candidate {self.best_index_}, was kept. For another, "
                "fit FTRLClassifier with its parameters from candidates_."
            )
        model = FTRLClassifier(
            **{
                **self.get_params(deep=False),
                **self.candidates_[index],
                "scale": self._scales(),
            }
        )
        model._state = self._state.select(index if self._holds_all_candidates() else 0)
        model._setting = 0
        model.train_score_, model.validation_score_ = np.empty(0), np.empty(0)
        for name in (
            *INPUT_ATTRIBUTES,
            "n_iter_",
            "_scaling",
            "_has_offset",
            "_n_samples_seen",
        ):
            if name in vars(self):
                setattr(model, name, getattr(self, name))
        return model

    def _plan(self, rows: Dataset, *, resumes: bool, has_validation: bool) -> Plan:
        if resumes and self._state.n_visits:
            return super()._plan(rows, resumes=True, has_validation=has_validation)
        # Without validation rows, `_train` decides whether to hold some out.
        plan = super()._plan(rows, resumes=False, has_validation=has_validation)
        return plan._replace(stops_early=has_validation)

    def _holds_out(self, plan: Plan) -> bool:
        return plan.stops_early or not plan.resumes

    def _chosen_parameters(self, plan: Plan) -> dict[str, Any]:
        """The search is repeated with its rates written out; `best_params_` has its winner."""
        rates = list(
            dict.fromkeys(candidate["learning_rate"] for candidate in self.candidates_)
        )
        chosen = super()._chosen_parameters(plan) | {"learning_rate": rates}
        return (
            chosen
            if plan.resumes
            else {name: chosen[name] for name in chosen if name != "early_stopping"}
        )

    def _train(
        self, train: Dataset, validation: Dataset | None, plan: Plan, progress: Progress
    ) -> None:
        """Pick a winner, and train it again if rows were held out for that."""
        if plan.resumes:
            return super()._train(train, validation, plan, progress)
        options, whole = self._options(train), self._schedule(train, plan.seed)
        summary, searched = self._summarise(train, whole, options, plan), whole
        if validation is None and self._needs_validation(whole):
            train, validation = self._hold_out(train, None, plan._replace(stops_early=True))
            searched = whole if validation is None else self._schedule(train, plan.seed)
        stops_early = validation is not None and bool(self.early_stopping)
        plan = plan._replace(stops_early=stops_early, refits=searched is not whole)
        state = self._start(summary, plan)
        trainer = LinearTrainer(self, state, searched, options, (train, validation), plan)
        trainer.run(self._count_passes(whole), progress)
        self._note_choices(
            {"max_iter": self._count_passes(whole), "early_stopping": stops_early}
        )
        if plan.refits:
            trainer.kept = _retrain(trainer.kept, whole, options)
        elif validation is not None and not stops_early:
            trainer.kept = trainer.kept.detach()
        self._list_candidates(state.rule, trainer.kept.setting_scores)
        return self._adopt(trainer, plan)

    def _needs_validation(self, passes: Passes) -> bool:
        """The progressive loss cannot replace a scorer, and is unbiased only on unseen rows."""
        return (
            self._count_passes(passes) > 1
            or passes.n_visits > passes.n_distinct_rows
            or not self._scores_by_loss()
            or (not is_auto(self.early_stopping) and bool(self.early_stopping))
        )

    def _split(self, rows: Dataset, plan: Plan) -> tuple[Dataset, Dataset | None]:
        """Hold out rows by their content, so that weights remain repeats."""
        if not has_several_groups(rows):
            return rows, None
        if (
            plan.resumes
            or plan.split == "last"
            or not isinstance(rows, Rows)
            or (rows.groups is not None and not plan.groups_are_copies)
        ):
            return super()._split(rows, plan)
        # Equal rows stay together even if their labels differ: training on one biases the other.
        hashes = hash_pairs(rows.X, np.zeros(len(rows.y), dtype=np.int8), plan.seed + 1)
        ranked = np.sort(hashes if rows.weights is None else hashes[rows.weights > 0])
        distinct = ranked[np.append(True, ranked[1:] != ranked[:-1])]
        if len(distinct) < 2:
            return rows, None
        count = round(self.validation_fraction * len(distinct))
        limit = distinct[min(max(1, count), len(distinct) - 1)]
        return split_by_weights(rows, hashes < limit)

    def _after_batch(self) -> None:
        if "candidates_" not in vars(self) or self._holds_all_candidates():
            scores = -recent_loss(self._state)
            self._list_candidates(self._state.rule, scores)
            self._setting = self.best_index_
        super()._after_batch()

    def _list_candidates(self, rule: Rule, scores: np.ndarray) -> None:
        settings = zip(rule.learning_rate, rule.l1, rule.l2, strict=True)
        self.candidates_ = [dict(zip(GRID_PARAMETERS, s, strict=True)) for s in settings]
        self.candidate_scores_ = scores
        self.best_index_ = pick_best(scores)
        self.best_params_ = dict(self.candidates_[self.best_index_])

    def _check_stored_model(self) -> int:
        n_outputs = super()._check_stored_model()
        # A callback's copy of a search that is still running has no candidates yet.
        if hasattr(self, "candidates_"):
            n_candidates = len(stored_attribute(self, "candidates_", list[dict]))
            require_count(self, "best_index_", 0, n_candidates - 1)
            is_whole = self._state.n_settings in (1, n_candidates)
            require(is_whole, "the candidates lack their weights")
        return n_outputs

    def _holds_all_candidates(self) -> bool:
        return self._state.n_settings == len(self.candidates_)

    def _settings(self, auto_rate: float) -> list[Setting]:
        grid = {name: getattr(self, name) for name in GRID_PARAMETERS}
        if is_auto(self.learning_rate):
            grid["learning_rate"] = [factor * auto_rate for factor in AUTO_RATE_FACTORS]
        axes = [_list_values(name, values) for name, values in grid.items()]
        return [check_setting(*setting) for setting in product(*axes)]

    def _rule_to_resume(self) -> Rule:
        rule = super()._rule_to_resume()
        settings = list(zip(rule.learning_rate, rule.l1, rule.l2, strict=True))
        trained = [tuple(map(c.get, GRID_PARAMETERS)) for c in self.candidates_]
        if settings != trained:
            raise ValueError(
                "The grid of learning rates and penalties has changed since training "
                "began. Restore it, fit from scratch, or go on with get_candidate."
            )
        return rule if self._holds_all_candidates() else rule.select(self.best_index_)


def _list_values(name: str, values: Any) -> list[Any]:
    listed = [values] if np.ndim(values) == 0 else list(values)
    if not listed:
        raise ValueError(f"{name} must hold at least one value to try.")
    return listed


def _retrain(winner: Checkpoint, passes: Passes, options: Options) -> Checkpoint:
    """Train the winning setting from scratch, for as many passes as it won with."""
    found = winner.state
    rule = found.rule.select(winner.held_setting)
    state = State.start(found.loss, rule, found.n_features, found.start_scores)
    state.auto_rate, state.seed = found.auto_rate, found.seed
    for _ in range(winner.n_passes):
        passes.make_pass(state, options)
    return winner._replace(state=state)
