"""A blend's few parameters, and from them the settings of each family."""

from collections.abc import Mapping
from typing import Any

from sklearn_ftrl._linear.classifier import FTRLClassifier
from sklearn_ftrl._linear.regressor import FTRLRegressor
from sklearn_ftrl._linear.settings import LinearSettings
from sklearn_ftrl._network.classifier import RpropClassifier
from sklearn_ftrl._network.regressor import RpropRegressor
from sklearn_ftrl._network.settings import NetworkSettings
from sklearn_ftrl._targets.target import Target
from sklearn_ftrl._training import Plan
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl._trees.settings import LOG_LINK_LOSSES, TreeSettings

REGRESSION_LOSSES = ("squared_error", "absolute_error", *LOG_LINK_LOSSES)
# The mean of several models smooths what longer steps roughen, so trees take fewer rounds.
RATE_FACTOR, TREE_PATIENCE = 1.3, 30
NETWORK_PARAMETERS = {"solver": "adam", "numeric_embeddings": True}


class BlendSettings(TreeSettings):
    """X is read, and the folds are made, as for default trees."""

    family_name = "Blend"

    def __init__(self, owner: str, given: Mapping[str, Any], target: Target) -> None:
        self._own = given
        super().__init__(
            owner, self._parameters_of(target, GBDTClassifier, GBDTRegressor), target
        )
        self.loss = self.choice(
            "loss", *(("log_loss",) if target.is_discrete else REGRESSION_LOSSES)
        )
        # From a table, each family derives its own features, and fills its own gaps.
        self.columns = self.columns._replace(needs_table=True)

    def _parameters_of(
        self, target: Target, classifier: type, regressor: type
    ) -> dict[str, Any]:
        defaults = (classifier if target.is_discrete else regressor)().get_params()
        return {name: self._own.get(name, value) for name, value in defaults.items()}

    def needs_trial(self, plan: Plan) -> bool:
        return plan.stops_early

    def automatic(self, chosen: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name, value in super().automatic(chosen).items()
            if name in self._own
        }

    def for_trees(self, changed: Mapping[str, Any]) -> TreeSettings:
        given = {**self.given, "n_iter_no_change": TREE_PATIENCE, **changed}
        settings = TreeSettings(self.columns.owner, given, self.target)
        settings.rate_factor = RATE_FACTOR
        return settings

    def for_network(self) -> NetworkSettings:
        given = self._parameters_of(self.target, RpropClassifier, RpropRegressor)
        return NetworkSettings(self.columns.owner, given | NETWORK_PARAMETERS, self.target)

    def for_ftrl(self) -> LinearSettings:
        given = self._parameters_of(self.target, FTRLClassifier, FTRLRegressor)
        # FTRL's threads would race, and so change the model.
        return LinearSettings(self.columns.owner, given | {"n_jobs": None}, self.target)
