"""The peers' objectives and metrics, by our names for them."""

PEERS = ("lightgbm", "xgboost", "catboost")

# Ours, then each peer's spellings; the first is the usual one.
OBJECTIVE_NAMES = [
    (
        "log_loss",
        "binary multiclass softmax",
        "binary:logistic multi:softprob multi:softmax",
        "Logloss MultiClass MultiLogloss",
    ),
    (
        "squared_error",
        "regression regression_l2 l2 mse mean_squared_error rmse root_mean_squared_error l2_root",
        "reg:squarederror reg:linear",
        "RMSE MultiRMSE",
    ),
    (
        "absolute_error",
        "regression_l1 l1 mae mean_absolute_error",
        "reg:absoluteerror",
        "MAE",
    ),
    ("huber", "huber", "reg:pseudohubererror", "Huber"),
    ("quantile", "quantile", "reg:quantileerror", "Quantile MultiQuantile"),
    ("cross_entropy", "cross_entropy xentropy", "reg:logistic", ""),
    ("poisson", "poisson", "count:poisson", "Poisson"),
    ("gamma", "gamma", "reg:gamma", ""),
    ("tweedie", "tweedie", "reg:tweedie", "Tweedie"),
    ("lambdarank", "lambdarank", "rank:ndcg", "LambdaMart"),
    ("pairwise", "", "rank:pairwise", "PairLogit"),
]
METRIC_NAMES = [
    (
        "neg_log_loss",
        "binary_logloss multi_logloss",
        "logloss mlogloss",
        "Logloss MultiClass",
    ),
    ("roc_auc", "auc", "auc", "AUC"),
    ("average_precision", "average_precision", "aucpr", "PRAUC"),
    ("accuracy", "binary_error multi_error", "error merror", "Accuracy"),
    ("neg_root_mean_squared_error", "rmse l2_root root_mean_squared_error", "rmse", "RMSE"),
    ("neg_mean_squared_error", "l2 mse mean_squared_error", "", ""),
    ("neg_mean_absolute_error", "l1 mae mean_absolute_error", "mae", "MAE"),
    ("neg_mean_absolute_percentage_error", "mape", "mape", "MAPE"),
    (
        "loss",
        "ndcg quantile huber poisson gamma tweedie",
        "ndcg quantile poisson-nloglik",
        "NDCG Quantile Poisson",
    ),
]


def _by_peer(rows: list[tuple[str, str, str, str]]) -> dict[str, dict[str, str]]:
    return {
        peer: {name: row[0] for row in rows for name in row[place].split()}
        for place, peer in enumerate(PEERS, 1)
    }


OBJECTIVES, METRICS = _by_peer(OBJECTIVE_NAMES), _by_peer(METRIC_NAMES)
