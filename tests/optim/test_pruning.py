"""Optuna's pruning, through one callback."""

import pickle

import pytest
from sklearn.model_selection import cross_val_score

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


@pytest.mark.parametrize(
    ("pruned_round", "n_jobs"),
    [(2, None), (7, None), pytest.param(2, 2, marks=pytest.mark.slow)],
)
def test_pruning_in_any_fold_prunes_the_trial_and_the_study_goes_on(pruned_round, n_jobs):
    X, y = problem("GBDTRegressor")

    def objective(trial):
        model = make("GBDTRegressor", n_estimators=5, early_stopping=True)
        model.set_callbacks(OptunaPruning(trial))
        return cross_val_score(model, X, y, cv=3, n_jobs=n_jobs).mean()

    pruner = optuna.pruners.ThresholdPruner(lower=1e9, n_warmup_steps=pruned_round)
    study = optuna.create_study(pruner=pruner)
    study.optimize(objective, n_trials=2)
    assert [trial.state.name for trial in study.trials] == ["PRUNED"] * 2
    with pytest.raises(optuna.TrialPruned) as caught:
        objective(study.ask())
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    study.pruner = optuna.pruners.NopPruner()
    study.optimize(objective, n_trials=1)
    assert study.trials[-1].state.name == "COMPLETE"
