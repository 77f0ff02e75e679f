"""`partial_fit` of one dict, in microseconds: the checks that need no row are made only once.

Anything unusual is left to the general steps, which give the same model.
"""

from operator import attrgetter, is_
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from sklearn_ftrl._kernels import ftrl_pass
from sklearn_ftrl._linear.updates import row_losses

# What a `_Checked` rests on, beside the parameters.
FITTED = (
    "_state",
    "_state.rule",
    "_state.start_scores",
    "_scaling",
    "_first_rows",
    "_has_offset",
)
PLAIN_TARGETS = (int, float, str, np.integer, np.bool_)


class _Checked:
    """What holds for a model as long as its parameters and state are the same objects."""

    def __init__(self, model: Any) -> None:
        model._check_parameters()
        model._require_same_hasher()
        state, options = model._state, model._options(None)
        self.is_plain = (
            state.n_visits > 0
            and model._resume() is state
            and state.can_learn_in_place
            and not (
                model._scaling
                or model._first_rows
                or model._has_offset
                or model._is_multilabel
            )
            and (options.class_factors is None and options.negative_sampling_rate == 1)
        )
        hasher = [f"hasher.{name}" for name in model.hasher.get_params()]
        self._read = attrgetter(*model.get_params(deep=False), *hasher, *FITTED)
        self._values = self._read(model)
        self.classes = model.classes_.tolist() if model._n_classes else None
        self.targets = {
            label: float(place) for place, label in enumerate(self.classes or ())
        }
        self.start_losses = {
            place: _start_loss(state, place) for place in self.targets.values()
        }

    def holds_for(self, model: Any) -> bool:
        return model.hasher is not None and all(map(is_, self._values, self._read(model)))

    def read_target(self, y: Any, classes: Any, loss: str) -> float | None:
        if (
            type(y) not in (list, tuple, np.ndarray)
            or getattr(y, "ndim", 1) != 1
            or len(y) != 1
        ):
            return None
        if not isinstance(value := y[0], PLAIN_TARGETS):
            return None
        if self.classes is None:
            least = 0 if loss == "poisson" else -1e100
            return (
                float(value)
                if not isinstance(value, str) and least <= value < 1e100
                else None
            )
        given = classes.tolist() if type(classes) is np.ndarray else classes
        is_same = given is None or (type(given) is list and given == self.classes)
        return self.targets.get(value) if is_same else None


_checked: WeakKeyDictionary[Any, _Checked] = WeakKeyDictionary()


def learn(model: Any, row: Any, y: Any, classes: Any) -> list[float] | None:
    """Update a locked model and return each setting's loss, or change nothing and return None."""
    if type(row) is not dict or model._first_rows is not None:
        return None
    checked = _checked.get(model)
    if checked is None or not checked.holds_for(model):
        checked = _checked[model] = _Checked(model)
    state = model._state
    target = checked.read_target(y, classes, state.loss) if checked.is_plain else None
    if target is None or (entries := model._fields.record_hasher.hash_one(row)) is None:
        return None
    start_loss = (
        checked.start_losses[target] if checked.classes else _start_loss(state, target)
    )
    if state.places is not None:
        state.claim(entries[0])
    losses = ftrl_pass.learn_one(state, entries[0], entries[1], target)
    state.n_visits += 1
    state.fresh_start_loss += start_loss
    return losses


def _start_loss(state: Any, target: float) -> float:
    return float(row_losses(state.loss, state.start_scores[None], np.array([target]))[0])
