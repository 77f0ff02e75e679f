"""Optuna's pruning, through one callback."""

import pytest

from sklearn_ftrl.optim import OptunaPruning
from tests.base.families import for_every_estimator, ignore_convergence, make, problem

optuna = pytest.importorskip("optuna")
pytest.importorskip("sklearn.callback")
pytestmark = ignore_convergence


@for_every_estimator
@pytest.mark.parametrize(("direction", "sign"), [("minimize", -1), ("maximize", 1)])
def test_a_trial_gets_each_rounds_score_in_its_own_direction(name, direction, sign):
    study = optuna.create_study(direction=direction, pruner=optuna.pruners.NopPruner())
    model = make(name, early_stopping=True).set_callbacks(OptunaPruning(study.ask()))
    curve = model.fit(*problem(name)).validation_score_
    assert list(study.trials[0].intermediate_values.values()) == list(sign * curve[1:])


def test_a_pruned_fit_ends_and_leaves_no_model_and_a_refit_is_not_reported():
    X, y = problem("GBDTRegressor")
    study = optuna.create_study(
        pruner=optuna.pruners.ThresholdPruner(upper=1e-9, n_warmup_steps=6)
    )
    model = make("GBDTRegressor", n_estimators="auto").set_callbacks(
        OptunaPruning(study.ask(), interval=2)
    )
    with pytest.raises(optuna.TrialPruned, match="after 6 rounds"):
        model.fit(X, y)
    assert not hasattr(model, "n_iter_")
    study = optuna.create_study(pruner=optuna.pruners.NopPruner())
    model.set_callbacks(OptunaPruning(study.ask())).fit(X, y)
    assert len(study.trials[0].intermediate_values) == len(model.validation_score_) - 1
    with pytest.raises(ValueError, match="needs validation scores"):
        model.set_params(n_estimators=5).fit(X, y)
