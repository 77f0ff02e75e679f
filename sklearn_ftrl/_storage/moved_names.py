"""The modules that released pickles name, and that are gone."""

import sys
from types import ModuleType

from sklearn_ftrl._features.blocks import NumberBlock
from sklearn_ftrl._features.scaler import Scaler
from sklearn_ftrl._linear.state import Terms
from sklearn_ftrl._storage.registry import MODELS, PARTS

# By package. A stored class is found by its name, whichever of them it was in.
OLD_MODULES = {
    "_estimators": "field_hasher ftrl_classifier ftrl_cv ftrl_regressor gbdt_classifier "
    "gbdt_regressor leaf_encoder rprop_classifier rprop_regressor",
    "_linear": "scaling",
    "_tables": "blocks calendar categories crosses encoder indicators numbers schema text "
    "vocabulary",
    "_tables.hashing": "field_hasher scheme",
    "data": "categories recipe schema sketch summary table",
    "forest": "forest",
    "network": "architecture model scaling training",
    "optim": "_ftrl_proximal _ftrl_state",
}
# One that has been renamed, and two that releases cached in their pickles.
OTHER_CLASSES = {"ColumnScaling": Scaler, "NumberBlock": NumberBlock, "Terms": Terms}


def register_moved_names() -> None:
    """Let pickle import the old modules, and the packages that held them."""
    classes = {cls.__name__: cls for cls in (MODELS | PARTS).values()} | OTHER_CLASSES
    for package, names in OLD_MODULES.items():
        package = f"sklearn_ftrl.{package}"
        if package not in sys.modules and package != "sklearn_ftrl.optim":
            sys.modules[package] = ModuleType(package)
            sys.modules[package].__path__ = []
        for name in names.split():
            sys.modules[f"{package}.{name}"] = module = ModuleType(f"{package}.{name}")
            vars(module).update(classes)
