"""All that a model file can construct. The names are part of the format, and never change."""

from sklearn_ftrl._base.history import HeldOutRows, History
from sklearn_ftrl._base.quantiles.sketch import QuantileSketch
from sklearn_ftrl._base.quantiles.summary import Sketch, Summary
from sklearn_ftrl._blend.estimator import BlendClassifier, BlendRegressor
from sklearn_ftrl._blend.model import BlendFeatures, BlendModel, Member
from sklearn_ftrl._features.columns import Columns
from sklearn_ftrl._features.encoder import TableEncoder
from sklearn_ftrl._features.evidence import Evidence
from sklearn_ftrl._features.hashed import HashedFeatures
from sklearn_ftrl._features.hashing.field_hasher import FieldHasher
from sklearn_ftrl._features.hashing.scheme import Scheme
from sklearn_ftrl._features.kinds.calendar import Calendar
from sklearn_ftrl._features.kinds.crosses import Crosses
from sklearn_ftrl._features.kinds.indicators import Indicators
from sklearn_ftrl._features.kinds.lookup import Lookup
from sklearn_ftrl._features.kinds.numbers import ScaledNumbers
from sklearn_ftrl._features.kinds.words import TextScores, Words
from sklearn_ftrl._features.matrix import MatrixFeatures
from sklearn_ftrl._features.peer_input import PeerInput
from sklearn_ftrl._features.profile import Profile
from sklearn_ftrl._features.read.schema import Schema
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._features.table import TableFeatures
from sklearn_ftrl._features.vocabulary import Vocabulary
from sklearn_ftrl._linear.classifier import FTRLClassifier
from sklearn_ftrl._linear.first_rows import FirstRows
from sklearn_ftrl._linear.model import Candidates, LinearModel
from sklearn_ftrl._linear.proximal import FTRLProximal
from sklearn_ftrl._linear.regressor import FTRLRegressor
from sklearn_ftrl._linear.search import FTRLClassifierCV
from sklearn_ftrl._linear.state import Rule, State
from sklearn_ftrl._network.architecture import Architecture
from sklearn_ftrl._network.classifier import RpropClassifier
from sklearn_ftrl._network.descent import Checkpoint
from sklearn_ftrl._network.model import Network, NetworkModel
from sklearn_ftrl._network.regressor import RpropRegressor
from sklearn_ftrl._network.rprop import RpropState
from sklearn_ftrl._network.scaling import InputScaling, TargetScaling
from sklearn_ftrl._targets.classes import Classes, Labels
from sklearn_ftrl._targets.events import Events
from sklearn_ftrl._targets.grades import Grades
from sklearn_ftrl._targets.reals import Reals
from sklearn_ftrl._trees.classifier import GBDTClassifier
from sklearn_ftrl._trees.forest.forest import Forest
from sklearn_ftrl._trees.forest.lines import Lines
from sklearn_ftrl._trees.intervals import Intervals
from sklearn_ftrl._trees.leaf_encoder import LeafEncoder
from sklearn_ftrl._trees.model import TreeModel
from sklearn_ftrl._trees.ranker import GBDTRanker
from sklearn_ftrl._trees.regressor import GBDTRegressor
from sklearn_ftrl._trees.survival import GBDTSurvival
from sklearn_ftrl._trees.survival_curves import BaselineCurve
from sklearn_ftrl._trees.widening import Widening

# Subclasses of `Persistent`.
MODELS: dict[str, type] = {
    "BlendClassifier": BlendClassifier,
    "BlendRegressor": BlendRegressor,
    "FTRLClassifier": FTRLClassifier,
    "FTRLClassifierCV": FTRLClassifierCV,
    "FTRLProximal": FTRLProximal,
    "FTRLRegressor": FTRLRegressor,
    "FieldHasher": FieldHasher,
    "GBDTClassifier": GBDTClassifier,
    "GBDTRanker": GBDTRanker,
    "GBDTSurvival": GBDTSurvival,
    "GBDTRegressor": GBDTRegressor,
    "LeafEncoder": LeafEncoder,
    "QuantileSketch": QuantileSketch,
    "RpropClassifier": RpropClassifier,
    "RpropRegressor": RpropRegressor,
}

# The dataclasses of fitted state.
PARTS: dict[str, type] = {
    "blend_member": Member,
    "blend_model": BlendModel,
    "columns": Columns,
    "features_of_blend": BlendFeatures,
    "features_of_fields": HashedFeatures,
    "features_of_matrix": MatrixFeatures,
    "features_of_table": TableFeatures,
    "peer_input": PeerInput,
    "target_classes": Classes,
    "target_events": Events,
    "target_grades": Grades,
    "target_labels": Labels,
    "target_reals": Reals,
    "history": History,
    "held_out_rows": HeldOutRows,
    "profile": Profile,
    "linear_model": LinearModel,
    "network_model": NetworkModel,
    "tree_model": TreeModel,
    "forest": Forest,
    "ftrl_candidates": Candidates,
    "ftrl_column_scaling": Scaler,
    "ftrl_first_rows": FirstRows,
    "hashed_fields": Scheme,
    "ftrl_rule": Rule,
    "ftrl_state": State,
    "intervals": Intervals,
    "interval_widening": Widening,
    "linear_leaves": Lines,
    "survival_curve": BaselineCurve,
    "network": Network,
    "network_architecture": Architecture,
    "network_checkpoint": Checkpoint,
    "network_input_scaling": InputScaling,
    "network_target_scaling": TargetScaling,
    "rprop_state": RpropState,
    "sketch": Sketch,
    "sketch_summary": Summary,
    "table_calendar": Calendar,
    "table_crosses": Crosses,
    "table_evidence": Evidence,
    "table_indicators": Indicators,
    "table_scaled_numbers": ScaledNumbers,
    "table_text_scores": TextScores,
    "table_words": Words,
    "table_encoder": TableEncoder,
    "table_lookup": Lookup,
    "table_schema": Schema,
    "table_vocabulary": Vocabulary,
}

# What older files hold of a part, and nothing reads.
OBSOLETE_FIELDS = {"table_encoder": ("rules",)}
