"""Where the classes that released pickles name are now."""

import sys
from importlib import import_module
from types import ModuleType

# For each module of a release, within the package: the module that now has its classes.
MOVED_MODULES = {
    "_estimators.field_hasher": "_tables.hashing.field_hasher",
    "_estimators.ftrl_classifier": "_linear.classifier",
    "_estimators.ftrl_cv": "_linear.search",
    "_estimators.ftrl_regressor": "_linear.regressor",
    "_estimators.gbdt_classifier": "_trees.classifier",
    "_estimators.gbdt_regressor": "_trees.regressor",
    "_estimators.leaf_encoder": "_trees.leaf_encoder",
    "_estimators.rprop_classifier": "_network.classifier",
    "_estimators.rprop_regressor": "_network.regressor",
    "data.categories": "_tables.categories",
    "data.recipe": "_tables.vocabulary",
    "data.schema": "_tables.schema",
    "data.sketch": "_base.quantiles.sketch",
    "data.summary": "_base.quantiles.summary",
    "data.table": "_tables.encoder",
    "forest.forest": "_trees.forest.forest",
    "network.architecture": "_network.architecture",
    "network.model": "_network.model",
    "network.scaling": "_network.scaling",
    "network.training": "_network.descent",
    "optim._ftrl_proximal": "_linear.proximal",
    "optim._ftrl_state": "_linear.state",
    # `optim._rprop` still has `RpropState`, which it imports.
}


def register_moved_names() -> None:
    """Let pickle import the old modules, and the packages that held them."""
    for old, new in MOVED_MODULES.items():
        package = f"sklearn_ftrl.{old.partition('.')[0]}"
        if package != "sklearn_ftrl.optim":
            sys.modules.setdefault(package, ModuleType(package)).__path__ = []
        sys.modules[f"sklearn_ftrl.{old}"] = import_module(f"sklearn_ftrl.{new}")
