"""The network with embeddings beside the same one in PyTorch: python -m benchmarks.adam"""

import math
import time

import numpy as np
import torch
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from torch import nn

from benchmarks import report, tables
from sklearn_ftrl import RpropRegressor
from sklearn_ftrl._network import adam

N_ROWS, N_COLUMNS, N_PASSES = 16_384, 20, 20


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        spreads = torch.tensor([0.3, 1, 0.3, 0.3, 0.3])[:, None]
        self.embeddings = nn.Parameter(spreads * torch.randn(N_COLUMNS, 5, 8))
        self.layers = nn.Sequential(
            nn.Linear(4 * N_COLUMNS, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(),
            nn.Linear(128, 128), nn.ReLU(), nn.Dropout(adam.DROPOUT), nn.Linear(128, 1),
        )  # fmt: skip

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        own = self.embeddings
        waves = torch.cos(2 * math.pi * (X[:, :, None] * own[:, 0] + own[:, 1]))
        mixes = torch.einsum("rjk,jmk->rjm", waves, own[:, 2:])
        return self.layers(torch.cat([X, mixes.flatten(1)], dim=1))[:, 0]


def fit_torch(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Take our steps with our rates, but keep the last weights and not their average."""
    low, median, high = np.quantile(X, [0.1, 0.5, 0.9], axis=0)
    scaled = ((rows - median) / (high - low) * 2.563 for rows in (X, X_test))
    inputs, test_inputs = (torch.tensor(z / np.sqrt(1 + z**2 / 9)).float() for z in scaled)
    targets, network = torch.tensor((y - y.mean()) / y.std()).float(), Network()
    groups = [
        {"params": [network.embeddings], "lr": adam.RATE * adam.EMBEDDING_FACTOR},
        {"params": network.layers.parameters()},
    ]
    solver = torch.optim.Adam(groups, adam.RATE, adam.DECAYS, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        solver, lambda t: 1 / (1 + t / adam.HALVING_STEPS)
    )
    for _ in range(N_PASSES):
        for rows in torch.randperm(len(y)).split(128):
            solver.zero_grad()
            nn.functional.mse_loss(network(inputs[rows]), targets[rows]).backward()
            solver.step()
            schedule.step()
    return y.mean() + y.std() * network.eval()(test_inputs).detach().numpy()


def fit_ours(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    model = RpropRegressor(
        solver="adam",
        numeric_embeddings=True,
        alpha=0,
        max_iter=N_PASSES,
        n_iter_no_change=N_PASSES,
    )
    return model.fit(X, y).predict(X_test)


def main() -> None:
    torch.manual_seed(0)
    X, y = make_friedman1(N_ROWS, N_COLUMNS, noise=1, random_state=0)
    X_test, y_test = make_friedman1(N_ROWS, N_COLUMNS, random_state=1)
    seconds, rows = {}, {}
    for name, fit in 2 * [("Ours", fit_ours), (f"PyTorch {torch.__version__}", fit_torch)]:
        start = time.perf_counter()
        error = root_mean_squared_error(y_test, fit(X, y, X_test))
        seconds[name] = min(seconds.get(name, math.inf), time.perf_counter() - start)
        rows[name] = [name, f"{seconds[name]:.1f}", f"{error:.3f}"]
    print(
        table := tables.markdown(["Library", "Seconds", "Test error"], list(rows.values()))
    )
    (report.DOC / "measured" / "adam.md").write_text(table, "utf-8")


if __name__ == "__main__":
    main()
