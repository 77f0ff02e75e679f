"""How the FTRL estimators learn from the batches of `partial_fit`."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_ftrl._base.learner import Plan
from sklearn_ftrl._base.parameters import (
    draw_seed,
)
from sklearn_ftrl._base.rows import Rows
from sklearn_ftrl._linear import one_dict
from sklearn_ftrl._linear.first_rows import (
    N_FIRST_ROWS,
    FirstRows,
    count_deciding,
    head,
    join,
)
from sklearn_ftrl._linear.learner import PassLearner
from sklearn_ftrl._linear.start import (
    FirstRowsSummary,
)
from sklearn_ftrl._linear.state import State
from sklearn_ftrl._linear.updates import Options, learn_pass, progressive_loss
from sklearn_ftrl._linear.visits import InOrder, count_work
from sklearn_ftrl._tables.fitting import fit_encoder
from sklearn_ftrl._tables.growth import grow
from sklearn_ftrl._tables.schema import Table

# `partial_fit` applies this many entries and lanes in one call that cannot be interrupted,
# in well under a second. For more, it works on a copy of the state.
IN_PLACE_WORK = 2**26
# Looking for divergence takes as long as learning a dict, so it waits for this many of them.
DIVERGENCE_CHECK_ROWS = 64


class FTRLLearner(PassLearner):
    """Adds learning from a stream, which is the same however it is cut into batches."""

    def _learn_batch(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> None:
        """Check a batch of `partial_fit`, and then apply all of it or none."""
        self._check_parameters()
        is_first = not self.__sklearn_is_fitted__()
        n_earlier = 0 if is_first else self.n_samples_seen_
        (self._start_columns if is_first else self._admit_columns)(X)
        rows = self._read_rows(
            X, y, sample_weight, reset=False, may_be_empty=True, offset=offset
        )
        self._note_offset(rows, resumes=not is_first)
        if isinstance(rows.X, Table):
            rows = self._encode_batch(rows)
        options, resumed = self._options(None), None if is_first else self._resume()
        if resumed is not None and resumed.rule != self._state.rule:
            self.__dict__.pop("_first_rows", None)  # They were learned under another rule.
        seed = draw_seed(self.random_state) if is_first else self._seed
        plan = Plan(rows, seed, resumes=False, stops_early=False)
        is_new = resumed is None or not resumed.n_visits
        if self._scales() and (is_new or self._first_rows is not None):
            self._learn_first_rows(rows, resumed, options, plan)
        elif resumed is None or is_new:
            summary = FirstRowsSummary.of(InOrder(rows), options.class_factors)
            self._scaling = None
            self._learn_rows(self._start(summary, plan), rows, options)
        elif (
            resumed.can_learn_in_place
            and count_work(rows.X, resumed.cells.shape[2]) <= IN_PLACE_WORK
        ):
            # Ctrl-C cannot take these updates back, so their rule and counters must be in
            # the very state that the estimator holds.
            self._state.__dict__ = vars(resumed)
            self._learn_rows(self._state, rows, options, block_rows=len(rows.y))
        else:
            self._learn_rows(resumed.copy(), rows, options)
        if is_first:
            self._setting, self.n_iter_ = 0, 1
            self.train_score_, self.validation_score_ = np.empty(0), np.empty(0)
        self._n_samples_seen = n_earlier + rows.n_rows
        self._after_batch()
        if self._batch_loss.weight > 0:
            self._last_batch_loss = float(self._batch_loss.by_setting[self._setting])
        del self._batch_loss

    def _learn_one_dict(self, X: Any, y: Any, classes: Any = None) -> bool:
        """Under the lock, learn one plain dict without the general steps; say if X was one."""
        if self._fields is None or type(X) is not list or len(X) != 1:
            return False
        loss = one_dict.learn(self, X[0], y, classes)
        if loss is None:
            return False
        self._n_samples_seen += 1
        if len(loss) > 1 or self._state.n_visits % DIVERGENCE_CHECK_ROWS == 0:
            self._after_batch()
        self._last_batch_loss = loss[self._setting]
        return True

    def _learn_rows(
        self, state: State, rows: Rows, options: Options, block_rows: int | None = None
    ) -> None:
        self._batch_loss = learn_pass(
            state,
            InOrder(rows if self._scaling is None else self._scaling.transform_rows(rows)),
            options,
            is_fresh=True,
            block_rows=block_rows,
        )
        self._state = state

    def _learn_first_rows(
        self, rows: Rows, resumed: State | None, options: Options, plan: Plan
    ) -> None:
        """Learn a batch, after choosing the start again if the stream has doubled in length."""
        earlier = (
            self._first_rows.to_rows(self._n_features)
            if self._first_rows
            else head(rows, 0)
        )
        new = head(rows, N_FIRST_ROWS - earlier.n_rows)
        n_deciding = count_deciding(earlier.n_rows + new.n_rows)
        summary, was_scaled = None, self._scaling is not None
        if resumed is None or n_deciding != count_deciding(earlier.n_rows):
            summary = self._decide(head(join(earlier, new), n_deciding), options)
        is_short = new.n_rows == rows.n_rows and not (was_scaled or self._scaling)
        with ExitStack() as undo:
            # A short batch must not pay for a copy of all the columns.
            if (
                is_short
                and resumed
                and resumed is self._state
                and resumed.can_learn_in_place
            ):
                state = resumed
                undo.enter_context(state.undone_on_error(earlier.X.indices, new.X.indices))
                if summary:
                    state.restart(
                        self._start(summary, plan, n_features=1), earlier.X.indices
                    )
            else:
                state = self._start(summary, plan) if summary else self._resume().copy()
            if summary and earlier.n_rows:
                self._learn_rows(state, earlier, options)
            self._learn_rows(state, rows, options)
        is_young = 0 < n_deciding < N_FIRST_ROWS
        self._first_rows = FirstRows.of(join(earlier, new)) if is_young else None

    def _decide(self, rows: Rows, options: Options) -> FirstRowsSummary:
        """Choose the scaling, and return what the start is chosen from."""
        self._fit_scaling(rows)
        scaled = self._scaling.transform_rows(rows) if self._scaling else rows
        return FirstRowsSummary.of_stream(scaled, options.class_factors)

    def _encode_batch(self, rows: Rows) -> Rows:
        """Encode a table of a stream, after making room for its new levels and words."""
        if self._encoder is None:
            del self._schema
            # Rows of no weight still show what the columns are.
            weights = rows.weights if rows.n_rows else None
            style, targets = (
                self._style._replace(is_stream=True),
                self._encoding_targets(rows.y),
            )
            self._encoder, features = fit_encoder(
                rows.X, targets, weights, seed=0, style=style
            )
            return replace(rows, X=features)
        self._require_training_state("more training")
        self._encoder, places = grow(self._encoder, rows.without_zero_weights().X)
        if places is not None:
            self._state = self._state.widen(places, self._n_features)
            if self._first_rows is not None:
                self._first_rows = replace(
                    self._first_rows, indices=places[self._first_rows.indices]
                )
        return replace(rows, X=self._encoder.transform(rows.X, checks_levels=True))

    def _after_batch(self) -> None:
        rate = self._state.rule.learning_rate[self._setting]
        self._note_choices({"learning_rate": rate, "scale": self._scales()})
        self._warn_of_divergence(progressive_loss(self._state), self._setting)
