"""All that a model file can construct. The names are part of the format, and never change."""

from sklearn_ftrl._estimators.field_hasher import FieldHasher
from sklearn_ftrl._estimators.ftrl_classifier import FTRLClassifier
from sklearn_ftrl._estimators.ftrl_cv import FTRLClassifierCV
from sklearn_ftrl._estimators.ftrl_regressor import FTRLRegressor
from sklearn_ftrl._estimators.gbdt_classifier import GBDTClassifier
from sklearn_ftrl._estimators.gbdt_regressor import GBDTRegressor
from sklearn_ftrl._estimators.leaf_encoder import LeafEncoder
from sklearn_ftrl._estimators.rprop_classifier import RpropClassifier
from sklearn_ftrl._estimators.rprop_regressor import RpropRegressor
from sklearn_ftrl.data.categories import Lookup
from sklearn_ftrl.data.recipe import Vocabulary
from sklearn_ftrl.data.schema import Schema
from sklearn_ftrl.data.sketch import QuantileSketch
from sklearn_ftrl.data.summary import Sketch, Summary
from sklearn_ftrl.data.table import TableEncoder
from sklearn_ftrl.forest.forest import Forest
from sklearn_ftrl.network.architecture import Architecture
from sklearn_ftrl.network.model import Network
from sklearn_ftrl.network.scaling import InputScaling, TargetScaling
from sklearn_ftrl.network.training import Checkpoint
from sklearn_ftrl.optim._ftrl_proximal import FTRLProximal
from sklearn_ftrl.optim._ftrl_state import Rule, State
from sklearn_ftrl.optim._rprop import RpropState

# Subclasses of `Persistent`.
MODELS: dict[str, type] = {
    "FTRLClassifier": FTRLClassifier,
    "FTRLClassifierCV": FTRLClassifierCV,
    "FTRLProximal": FTRLProximal,
    "FTRLRegressor": FTRLRegressor,
    "FieldHasher": FieldHasher,
    "GBDTClassifier": GBDTClassifier,
    "GBDTRegressor": GBDTRegressor,
    "LeafEncoder": LeafEncoder,
    "QuantileSketch": QuantileSketch,
    "RpropClassifier": RpropClassifier,
    "RpropRegressor": RpropRegressor,
}

# The dataclasses of fitted state.
PARTS: dict[str, type] = {
    "forest": Forest,
    "ftrl_rule": Rule,
    "ftrl_state": State,
    "network": Network,
    "network_architecture": Architecture,
    "network_checkpoint": Checkpoint,
    "network_input_scaling": InputScaling,
    "network_target_scaling": TargetScaling,
    "rprop_state": RpropState,
    "sketch": Sketch,
    "sketch_summary": Summary,
    "table_encoder": TableEncoder,
    "table_lookup": Lookup,
    "table_schema": Schema,
    "table_vocabulary": Vocabulary,
}
