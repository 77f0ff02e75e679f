"""FTRL's weights, and what it takes to go on learning them."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_ftrl._base.matrices import Matrix
from sklearn_ftrl._base.persistence import MAX_SEED, require
from sklearn_ftrl._base.warning import warn
from sklearn_ftrl._features.features import Features
from sklearn_ftrl._linear import prediction
from sklearn_ftrl._linear.first_rows import FirstRows
from sklearn_ftrl._linear.merging import under_rule
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._linear.state import LINK_OF_LOSS, Rule, State
from sklearn_ftrl._linear.updates import PassLoss, progressive_loss
from sklearn_ftrl._linear.waking import n_watched
from sklearn_ftrl._targets.target import Target

MAX_COUNT = 2**62


def loss_of(target: Target) -> str:
    """Return the name of the loss that goes with a target's link."""
    if target.is_discrete and not target.n_classes:
        return "multilabel"
    return next(loss for loss, link in LINK_OF_LOSS.items() if link is target.link)


def pick_best(scores: np.ndarray) -> int:
    """Return the first highest score's position, counting NaN as lowest."""
    return int(np.argmax(np.where(np.isnan(scores), -np.inf, scores)))


@dataclass(frozen=True, eq=False)
class Candidates:
    """The settings that a search has compared, which are those of ``rule``, and their scores."""

    rule: Rule
    scores: np.ndarray

    @property
    def best(self) -> int:
        return pick_best(self.scores)

    @property
    def settings(self) -> list[tuple[float, float, float]]:
        return list(zip(self.rule.learning_rate, self.rule.l1, self.rule.l2, strict=True))


@dataclass(eq=False)
class LinearModel:
    """A state, of which one ``setting`` predicts. Learning one dict changes it in place.

    Attributes
    ----------
    first_rows
        The rows of a stream that has only just begun.
    last_batch_loss
        None unless the latest rows came from `partial_fit`.
    first_numbers
        If those are of a frame, the unscaled values of its numbers, by position.
    asleep
        The features that were constant in a stream's first rows, once those are known.
    """

    state: State
    setting: int = 0
    n_iter: int = 1
    n_samples_seen: int = 0
    first_rows: FirstRows | None = None
    last_batch_loss: float | None = None
    candidates: Candidates | None = None
    first_numbers: dict[int, np.ndarray] | None = None
    asleep: np.ndarray | None = None

    @property
    def seed(self) -> int:
        return self.state.seed

    @property
    def n_features(self) -> int:
        return self.state.n_features

    @property
    def n_scores(self) -> int:
        return self.state.n_outputs

    @property
    def learning_rate(self) -> float:
        return self.state.rule.learning_rate[self.setting]

    @property
    def progressive_loss(self) -> float:
        return float(progressive_loss(self.state).by_setting[self.setting])

    @property
    def progressive_losses(self) -> tuple[float, float, float] | None:
        """The progressive loss, that of the constant at the start, and their rows' weight."""
        loss = progressive_loss(self.state)
        return (self.progressive_loss, loss.at_start, loss.weight) if loss.weight else None

    @property
    def holds_all_candidates(self) -> bool:
        listed = self.candidates
        return listed is None or self.state.n_settings == len(listed.scores)

    def scores(self, X: Matrix, n_jobs: int | None) -> np.ndarray:
        return prediction.scores(self.state, self.setting, X)

    def weights(self, features: np.ndarray | None = None) -> np.ndarray:
        """Return the (n_features, n_outputs) weights of some features, or of all."""
        return prediction.weights_of(self.state, self.setting, features)

    def intercepts(self) -> np.ndarray:
        return prediction.intercepts(self.state, self.setting)

    def importances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the learned features, and how much each moves the scores.

        That is its squared weight times its sum of squared gradients, which grows with the
        feature's own squares.
        """
        held = self.state.compact()
        features, weights = prediction.held_weights(held, self.setting)
        squares = held.cells[:-1, 1, self.setting :: held.n_settings]
        return features, (np.square(weights) * squares).sum(axis=1)

    def rearranged(self, places: np.ndarray, n_features: int) -> "LinearModel":
        """Return an independent model of another width, given each used feature's new place."""
        first, state = self.first_rows, self.state.rearranged(places, n_features)
        asleep = None if self.asleep is None else np.setdiff1d(places[self.asleep], -1)
        first = first and first.rearranged(places)
        return replace(self, state=state, first_rows=first, asleep=asleep)

    def require_training_state(self, action: str) -> None:
        if self.state.is_frozen:
            raise ValueError(
                f"This model came from to_predictor, so it lacks the state for {action}. "
                "Use the model that it was made from."
            )

    def resume(self, settings: LinearSettings) -> State:
        """Return the state, sharing its arrays, under the present parameters."""
        self.require_training_state("more training")
        rule = settings.rule(self.state.auto_rate)
        if self.candidates is not None:
            if replace(self.candidates, rule=rule).settings != self.candidates.settings:
                raise ValueError(
                    "The grid of learning rates and penalties has changed since training "
                    "began. Restore it, fit from scratch, or go on with get_candidate."
                )
            rule = rule if self.holds_all_candidates else rule.select(self.candidates.best)
        return self.state if rule == self.state.rule else under_rule(self.state, rule)

    def warn_of_divergence(self, loss: PassLoss, setting: int, owner: str) -> None:
        """Warn once, if a setting's loss is far above that of no learning."""
        if self.state.has_diverged or not loss.shows_divergence(setting):
            return
        self.state.has_diverged = True
        warn(
            f"{owner} is diverging: its loss is {loss.by_setting[setting]:.3g}, against "
            f"{loss.at_start:.3g} with no learning. Scale the features, as scale=True does, or set "
            f"learning_rate below {self.learning_rate:.3g}.",
            ConvergenceWarning,
        )

    def check(self, features: Features, target: Target) -> None:
        """Refuse a stored model that does not fit its features and target."""
        state, candidates = self.state, self.candidates
        require(state.places is None, "the weights are not in their stored form")
        require(0 <= self.setting < state.n_settings, "the setting is out of range")
        require(0 <= state.seed <= MAX_SEED, "the seed is out of range")
        counts = state.n_passes, state.n_visits, self.n_samples_seen
        require(all(0 <= n <= MAX_COUNT for n in counts), "a count is out of range")
        # A warm start scores each.
        require(0 <= self.n_iter <= 10**9, "n_iter_ is out of range")
        require(not features.encoder or features.encoder.is_sparse, "the table is dense")
        require(min(state.rule.learning_rate) > 0, "a learning rate is not positive")
        require(state.loss == loss_of(target), "the loss belongs to another estimator")
        if self.asleep is not None:
            are_known = np.isin(self.asleep, np.arange(n_watched(features))).all()
            require(
                self.asleep.dtype.kind == "i" and are_known, "a constant column is unknown"
            )
        if self.first_rows is not None:
            self.first_rows.check(state)
            shapes = {values.shape for values in (self.first_numbers or {}).values()}
            require(
                shapes <= {self.first_rows.weights.shape},
                "the first rows lack their numbers",
            )
        if candidates is not None:
            n_candidates = len(candidates.settings)
            is_whole = state.n_settings in (1, n_candidates)
            scores = candidates.scores
            is_scored = (scores.shape, scores.dtype) == ((n_candidates,), float)
            require(is_whole and is_scored, "the candidates lack their weights")
