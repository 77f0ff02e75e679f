"""FTRL-Proximal and Rprop on plain arrays, and a callback for Optuna."""

from sklearn_ftrl._linear.proximal import FTRLProximal
from sklearn_ftrl.optim._minimize import minimize_rprop
from sklearn_ftrl.optim._pruning import OptunaPruning
from sklearn_ftrl.optim._rprop import rprop

__all__ = ["FTRLProximal", "OptunaPruning", "minimize_rprop", "rprop"]
