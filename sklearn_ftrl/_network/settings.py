"""The Rprop estimators' parameters, and what they decide for a fit."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn_ftrl._base.parameters import check_integer, check_real, is_auto
from sklearn_ftrl._base.rows import has_several_groups
from sklearn_ftrl._network.architecture import ACTIVATIONS
from sklearn_ftrl._network.rprop import RpropRule, check_rule
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import MIN_TRIAL_ROWS, Plan, Settings

REGRESSION_LOSSES = ("squared_error", "absolute_error", "huber", "quantile")
# A lower ``max_iter`` already limits the length, and would end a trial's runs before they can be
# compared.
MIN_TRIAL_ITERATIONS = 100
# Beyond this, a classifier stops early, since no one penalty suits both clean and noisy labels.
MANY_ROWS = 10_000
ADAM_WIDTHS = (128, 128, 128)
DEFAULT_RULE = RpropRule(
    variant="irprop+",
    initial_step=0.01,
    eta_plus=1.2,
    eta_minus=0.5,
    min_step=1e-6,
    max_step=1.0,
)


class NetworkSettings(Settings):
    """The layers, the loss and the rule for the step sizes."""

    family_name = "Rprop"

    def __init__(self, owner: str, given: Mapping[str, Any], target: Target) -> None:
        super().__init__(owner, given, target)
        self.is_adam = self.choice("solver", "rprop", "adam") == "adam"
        self.numeric_embeddings = self.flag("numeric_embeddings")
        if is_auto(sizes := given["hidden_layer_sizes"]):
            sizes = (
                ADAM_WIDTHS if self.is_adam else (64,) if target.is_discrete else (32, 32)
            )
        # An iterator would be empty at its second reading, which means a linear model.
        if isinstance(sizes, str) or not isinstance(sizes, Collection):
            sizes = [sizes]
        name = "Each of hidden_layer_sizes"
        self.widths = tuple(check_integer(name, size, at_least=1) for size in sizes)
        self.rule = check_rule({name: given[name] for name in RpropRule._fields})
        if self.is_adam and self.rule != DEFAULT_RULE:
            raise ValueError(
                f"{', '.join(RpropRule._fields)} are Rprop's own. With solver='adam', leave them "
                "at their defaults."
            )
        self.activation = self.choice("activation", *ACTIVATIONS)
        self.max_iter = self.integer("max_iter", at_least=1)
        self.alpha = self.unless_auto(check_real, "alpha", at_least=0)
        losses = ("log_loss",) if target.is_discrete else REGRESSION_LOSSES
        self.loss = self.choice("loss", *losses)
        self.quantile = check_real("quantile", given.get("quantile", 0.5), above=0, below=1)
        self.huber_delta = self.unless_auto(check_real, "huber_delta", above=0)

    def can_spare_rows(self, n_rows: int) -> bool:
        return self.target.is_discrete and n_rows > MANY_ROWS

    def needs_trial(self, plan: Plan) -> bool:
        """Held-out rows choose the penalty and the length."""
        return (
            self.alpha is None
            and self.early_stopping is None
            and not self.warm_start
            and self.max_iter >= MIN_TRIAL_ITERATIONS
            and plan.rows.n_rows >= MIN_TRIAL_ROWS
            and has_several_groups(plan.rows)
        )
