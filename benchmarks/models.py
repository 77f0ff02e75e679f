"""Our estimators and the peers', at equal settings or at their defaults.

Each function imports its own library, so that a contestant's process holds no other.
"""

from typing import Any

import joblib
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    SGDClassifier,
)
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.suite import Task

CORES = joblib.cpu_count()

# The equal settings for trees. No model samples, stops early or has a leaf-size minimum.
ROUNDS, LEAVES, BINS, RATE, L2, MIN_NODE_WEIGHT = 100, 63, 255, 0.1, 1.0, 1.0
OBLIVIOUS_DEPTH = 6

# The equal settings for FTRL, and the grid of (learning rate, l1).
FTRL_RATE, FTRL_BETA, FTRL_L1, FTRL_L2 = 0.1, 1.0, 1.0, 1.0
GRID_RATES, GRID_L1S = (0.05, 0.1, 0.2, 0.5), (0.0, 1.0)
HASH_BITS = 22


def gbdt(task: Task, rounds: int = ROUNDS, leaves: int = LEAVES) -> Any:
    from sklearn_ftrl import GBDTClassifier

    return GBDTClassifier(
        n_estimators=rounds,
        learning_rate=RATE,
        max_leaf_nodes=leaves,
        max_depth=None,
        max_bins=BINS,
        grow_policy="leafwise",
        multiclass_strategy="tree_per_class",
        l2_regularization=L2,
        min_node_weight=MIN_NODE_WEIGHT,
        min_samples_leaf=None,
        subsample=1.0,
        max_features=1.0,
        max_features_per_tree=1.0,
        early_stopping=False,
    )


def gbdt_sampled(task: Task) -> Any:
    return gbdt(task).set_params(sampling_method="gradient_based", subsample=0.5)


def lightgbm(task: Task, rounds: int = ROUNDS, leaves: int = LEAVES) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(
        n_estimators=rounds,
        learning_rate=RATE,
        num_leaves=leaves,
        max_bin=BINS,
        reg_lambda=L2,
        min_child_weight=MIN_NODE_WEIGHT,
        min_child_samples=0,
        n_jobs=CORES,  # Its default leaves out the logical cores that the others use.
        verbose=-1,
    )


def lightgbm_quantised(task: Task, **size: int) -> Any:
    return lightgbm(task, **size).set_params(use_quantized_grad=True)


def xgboost(task: Task, rounds: int = ROUNDS, leaves: int = LEAVES) -> Any:
    from xgboost import XGBClassifier

    return XGBClassifier(
        n_estimators=rounds,
        learning_rate=RATE,
        tree_method="hist",
        grow_policy="lossguide",
        max_leaves=leaves,
        max_depth=0,
        max_bin=BINS,
        reg_lambda=L2,
        min_child_weight=MIN_NODE_WEIGHT,
        enable_categorical=True,
    )


def hessboost(task: Task, rounds: int = ROUNDS) -> Any:
    from hessboost.sklearn import HessboostClassifier

    return HessboostClassifier(
        n_estimators=rounds,
        learning_rate=RATE,
        tree_method="hist",
        grow_policy="lossguide",
        max_leaves=LEAVES,
        max_depth=0,
        max_bin=BINS,
        reg_lambda=L2,
        min_child_weight=MIN_NODE_WEIGHT,
    )


def hgb(task: Task, rounds: int = ROUNDS, leaves: int = LEAVES) -> Any:
    """Return scikit-learn's model, whose minimum node weight is fixed at 0.001."""
    return HistGradientBoostingClassifier(
        max_iter=rounds,
        learning_rate=RATE,
        max_leaf_nodes=leaves,
        max_bins=BINS,
        l2_regularization=L2,
        min_samples_leaf=1,
        early_stopping=False,
        random_state=0,
    )


def gbdt_oblivious(task: Task) -> Any:
    return gbdt(task).set_params(
        grow_policy="oblivious", max_depth=OBLIVIOUS_DEPTH, max_leaf_nodes=None
    )


def catboost_oblivious(task: Task) -> Any:
    from catboost import CatBoostClassifier

    return CatBoostClassifier(
        iterations=ROUNDS,
        learning_rate=RATE,
        depth=OBLIVIOUS_DEPTH,
        border_count=BINS - 1,
        l2_leaf_reg=L2,
        boosting_type="Plain",
        bootstrap_type="No",
        random_strength=0,
        leaf_estimation_iterations=1,
        boost_from_average=True,
        verbose=False,
        allow_writing_files=False,
    )


_FTRL_PASS = {
    "beta": FTRL_BETA,
    "l2_regularization": FTRL_L2,
    "initial_accumulator_value": 0.0,
    "max_iter": 1,
    "early_stopping": False,
    "n_jobs": 1,
}


def ftrl_pass(task: Task, shuffle: bool = False) -> Any:
    from sklearn_ftrl import FTRLClassifier

    return FTRLClassifier(
        learning_rate=FTRL_RATE, l1_regularization=FTRL_L1, shuffle=shuffle, **_FTRL_PASS
    )


def ftrl_grid_pass(task: Task) -> Any:
    from sklearn_ftrl import FTRLClassifierCV

    return FTRLClassifierCV(
        learning_rate=GRID_RATES, l1_regularization=GRID_L1S, shuffle=False, **_FTRL_PASS
    )


def sgd_pass(task: Task) -> Any:
    """Return one epoch of SGD. Its default schedule does not settle within one epoch."""
    return SGDClassifier(
        loss="log_loss",
        penalty="elasticnet",
        alpha=1e-6,
        learning_rate="constant",
        eta0=0.01,
        max_iter=1,
        tol=None,
        shuffle=False,
    )


def field_hasher(task: Task) -> Any:
    from sklearn_ftrl import FieldHasher

    return FieldHasher(n_features=2**HASH_BITS)


def default_gbdt(task: Task, **settings: Any) -> Any:
    from sklearn_ftrl import GBDTClassifier, GBDTRegressor

    return (GBDTRegressor if task.is_regression else GBDTClassifier)(**settings)


def default_blend(task: Task, **settings: Any) -> Any:
    from sklearn_ftrl import BlendClassifier, BlendRegressor

    return (BlendRegressor if task.is_regression else BlendClassifier)(**settings)


def default_adam(task: Task) -> Any:
    return default_rprop(task).set_params(solver="adam", numeric_embeddings=True)


def default_catboost(task: Task) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = CatBoostRegressor if task.is_regression else CatBoostClassifier
    return model(
        cat_features=list(task.X.select_dtypes("category")),
        text_features=list(task.X.select_dtypes(["object", "string"])) or None,
        verbose=False,
        allow_writing_files=False,
    )


def default_lightgbm(task: Task) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMRegressor if task.is_regression else LGBMClassifier)(verbose=-1)


def default_ftrl(task: Task) -> Any:
    from sklearn_ftrl import FTRLClassifier

    return FTRLClassifier()


def default_ftrl_cv(task: Task) -> Any:
    from sklearn_ftrl import FTRLClassifierCV

    return FTRLClassifierCV()


def default_hashed_ftrl_cv(task: Task) -> Any:
    from sklearn_ftrl import FieldHasher, FTRLClassifierCV

    return make_pipeline(FieldHasher(), FTRLClassifierCV())


def default_logistic(task: Task) -> Any:
    return LogisticRegression()


def default_logistic_cv(task: Task) -> Any:
    """Choose by log loss, by which it is judged; older versions default to accuracy."""
    return LogisticRegressionCV(scoring="neg_log_loss")


def default_sgd(task: Task) -> Any:
    return SGDClassifier(loss="log_loss", random_state=0)


def default_rprop(task: Task) -> Any:
    from sklearn_ftrl import RpropClassifier, RpropRegressor

    return (RpropRegressor if task.is_regression else RpropClassifier)()


def prepared_linear(task: Task) -> Any:
    return _prepared(Ridge() if task.is_regression else LogisticRegression(), task)


def prepared_mlp(task: Task, early_stopping: bool = False) -> Any:
    network = MLPRegressor if task.is_regression else MLPClassifier
    return _prepared(network(early_stopping=early_stopping, random_state=0), task)


def _prepared(model: Any, task: Task) -> Any:
    """Give a model one-hot categories, and filled and standardised numbers and targets."""
    columns = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore"),
            make_column_selector(dtype_include="category"),
        ),
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    if task.is_regression:
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    return make_pipeline(columns, model)
