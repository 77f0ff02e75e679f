"""Every case: its data, its contestants and its targets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import nan
from typing import Any, NamedTuple

from benchmarks import compiled, inputs, models, trials, vowpal
from benchmarks.inputs import generated, real
from benchmarks.measure import Contestant
from benchmarks.scores import (
    OURS,
    Field,
    Measurement,
    Ratios,
    against_best,
    serial_fraction,
)
from benchmarks.workloads import clicks, dense, reviews, text, thirty_classes


@dataclass(frozen=True)
class Case:
    """Contestants and their data. Short calls get up to ``turns`` turns."""

    title: str
    source: inputs.Source
    contestants: dict[str, Contestant]
    turns: int = field(default=5, kw_only=True)

    @property
    def peers(self) -> tuple[str, ...]:
        return tuple(name for name in self.contestants if name != OURS)


@dataclass(frozen=True)
class Race(Case):
    """Our speed as a multiple of the fastest peer's, at level loss."""

    target: float = 1
    floor: float | None = None
    # Each library encodes categories in its own way, so frames are level if their mean is.
    pools_loss: bool = False

    def judge(self, measured: Field) -> Ratios | None:
        """Take speed from the fastest peer, and loss from the fastest that does not quantise."""
        exact = [name for name in self.peers if "quantised" not in name]
        fastest = against_best(measured, self.peers, by="seconds") if measured else None
        level = fastest and against_best(measured, exact, by="seconds")
        return fastest._replace(loss=level.loss) if fastest and level else None


class Bound(NamedTuple):
    """A figure that is computed from a case's measurements, and its limit if it has one."""

    title: str
    figure: Callable[[Field], float]
    at_most: float | None = None
    at_least: float | None = None


@dataclass(frozen=True)
class Scaling(Case):
    """Variants of our own estimator, and the bounds between them."""

    bounds: tuple[Bound, ...]

    @property
    def peers(self) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True)
class Accuracy(Case):
    """Our loss at the defaults as a share of the best peer's, over real sets."""

    mean_loss: float | None = None
    median_loss: float | None = None
    worst_loss: float | None = None
    mean_speed: float | None = None
    bystanders: tuple[str, ...] = ()  # Measured and shown, but not the yardstick.
    turns: int = field(default=1, kw_only=True)

    @property
    def peers(self) -> tuple[str, ...]:
        return tuple(name for name in super().peers if name not in self.bystanders)


def entry(
    model: Callable[..., Any],
    trial: Callable[..., trials.Trial] = trials.fit,
    form: inputs.Form = inputs.as_given,
    **settings: Any,
) -> Contestant:
    """Enter a model, made with the given settings, for a kind of trial."""
    return Contestant(partial(trial, partial(model, **settings)), form)


def entries(field: dict[str, Any], **how: Any) -> dict[str, Contestant]:
    return {name: entry(model, **how) for name, model in field.items()}


# The likeliest winner comes first, so that slower peers can be stopped.
BOOSTERS = {OURS: models.gbdt, "XGBoost": models.xgboost, "LightGBM": models.lightgbm}
PREDICTORS = BOOSTERS | {"scikit-learn": models.hgb}
QUANTISED = {"LightGBM quantised": models.lightgbm_quantised}
FITTERS = PREDICTORS | QUANTISED
DEFAULTS = {OURS: models.default_gbdt, "LightGBM": models.default_lightgbm}
OBLIVIOUS = {OURS: models.gbdt_oblivious, "CatBoost": models.catboost_oblivious}

TALL = generated(dense, 1_000_000, 28)
WIDE = generated(dense, 100_000, 200)
SMALL = generated(dense, 2_000, 20, n_seeds=10)
CLASSES = generated(dense, 100_000, 40, 10)
MEDIUM = generated(dense, 100_000, 28)
TEXT = generated(text, 100_000, test_rows=20_000)
CLICKS = generated(clicks, 1_000_000)

ONE_THREAD = partial(trials.fit, threads=1)
TWO_THREADS = partial(trials.fit, threads=2)
ORDERED_PASS = entry(models.ftrl_pass, ONE_THREAD)
VOWPAL_PASS = partial(
    vowpal.one_pass,
    ftrl_alpha=models.FTRL_RATE,
    ftrl_beta=models.FTRL_BETA,
    l1=models.FTRL_L1,
    l2=models.FTRL_L2,
)

SPEED = {
    "fit_tall": Race(
        "Fit `dense(1_000_000, 28)`", TALL, entries(FITTERS), floor=2.4, target=3.5
    ),
    "fit_sampled": Race(
        "The same, sampling half the rows by their gradients",
        TALL,
        entries(FITTERS | {OURS: models.gbdt_sampled}),
        target=3.5,
    ),
    "fit_wide": Race(
        "Fit `dense(100_000, 200)`",
        WIDE,
        entries(FITTERS),
        floor=3.3,
        target=4.5,
    ),
    "fit_small": Race(
        "Fit `dense(2_000, 20)`, ten seeds",
        SMALL,
        entries(FITTERS),
        floor=1.9,
        target=3,
        turns=1,
    ),
    "fit_multiclass": Race(
        "Fit `dense(100_000, 40, 10)`, 30 rounds",
        CLASSES,
        entries(FITTERS, rounds=30),
        floor=2.5,
        target=4,
    ),
    "fit_letter": Race(
        "Default fit of `letter`", real("letter"), entries(DEFAULTS), target=1.5
    ),
    "fit_thirty": Race(
        "Default fit of 30 classes in 2,000 rows",
        generated(thirty_classes, 2_000, test_rows=2_000),
        entries(DEFAULTS),
        target=1.5,
    ),
    "fit_categories": Race(
        "Fit `coupons` with its columns four times",
        real("coupons"),
        entries(BOOSTERS, form=inputs.four_times_as_wide),
        target=3,
    ),
    "fit_reviews": Race(
        "Fit `reviews(20_000)`, 30 rounds",
        generated(reviews, 20_000, test_rows=5_000),
        entries({OURS: models.gbdt, "LightGBM": models.lightgbm} | BOOSTERS, rounds=30),
        target=6,
    ),
    "fit_text": Race(
        "Fit `text(100_000)`, 10 rounds",
        TEXT,
        entries(BOOSTERS, rounds=10),
        floor=7,
        target=15,
    ),
    "fit_reuters": Race(
        "Fit `reuters_r8`", real("reuters_r8"), entries(BOOSTERS), floor=3.5, target=6
    ),
    "fit_oblivious": Race(
        "Fit `dense(1_000_000, 28)`, oblivious",
        TALL,
        entries(OBLIVIOUS),
        floor=2.5,
        target=4,
    ),
    "predict": Race(
        "Predict 100,000 dense rows, one thread",
        MEDIUM,
        entries(PREDICTORS, trial=trials.predict),
        floor=4.5,
        target=8,
    ),
    "predict_255": Race(
        "The same, with 255 leaves",
        MEDIUM,
        entries(PREDICTORS, trial=trials.predict, leaves=255),
        target=4,
    ),
    "predict_from_csr": Race(
        "The same, with 63 leaves, from CSR",
        MEDIUM,
        entries(BOOSTERS, trial=trials.predict, form=inputs.as_csr),
        target=4,
    ),
    "predict_imported": Race(
        "Predict `flight_delays` with a LightGBM model, one thread",
        real("flight_delays"),
        {
            OURS: entry(models.lightgbm, trials.predict_imported),
            "LightGBM": entry(models.lightgbm, trials.predict),
        },
        target=4,
    ),
    "predict_oblivious": Race(
        "Predict 100,000 dense rows, one thread, oblivious",
        MEDIUM,
        entries(OBLIVIOUS, trial=trials.predict),
        floor=1.5,
        target=2.5,
    ),
    "predict_row": Race(
        "`predict_proba` of one NumPy row",
        MEDIUM,
        entries(PREDICTORS, trial=partial(trials.predict, n_rows=1)),
        floor=25,
        target=50,
    ),
    "predict_frame_row": Race(
        "`predict_proba` of one row of `adult`, as a frame",
        real("adult"),
        entries(
            {OURS: models.gbdt, "LightGBM": models.lightgbm},
            trial=partial(trials.predict, n_rows=1),
        ),
        floor=2,
        target=5,
    ),
    "ftrl_sgd": Race(
        "FTRL pass over `clicks(1_000_000)`, against SGD",
        CLICKS,
        {OURS: ORDERED_PASS, "SGDClassifier": entry(models.sgd_pass)},
        floor=3.5,
        target=6,
    ),
    "ftrl_vowpal": Race(
        "FTRL pass over `clicks(1_000_000)`, against Vowpal Wabbit",
        CLICKS,
        {OURS: ORDERED_PASS, "Vowpal Wabbit": Contestant(VOWPAL_PASS)},
        floor=5,
        target=12,
    ),
    "hash": Race(
        "Hash 1,000,000 rows of 26 string fields",
        generated(inputs.string_fields, 1_000_000, 26, test_rows=0),
        {
            OURS: entry(models.field_hasher, trials.transform),
            "FeatureHasher": Contestant(trials.feature_hasher),
        },
        floor=20,
        target=30,
    ),
    "shap": Race(
        "`shap_values` of 1,000 rows",
        MEDIUM,
        entries(BOOSTERS, trial=trials.explain),
        floor=15,
        target=25,
    ),
}


def frame_race(name: str, field: dict[str, Any], floor: float, target: float) -> Race:
    return Race(f"Fit `{name}`", real(name), entries(field), target, floor, pools_loss=True)


FRAMES = {
    "fit_adult": frame_race("adult", FITTERS, 1.5, 3),
    # scikit-learn refuses columns of more than 255 categories.
    "fit_flights": frame_race("flight_delays", BOOSTERS | QUANTISED, 1.5, 3),
    "fit_covertype": frame_race("covertype", FITTERS, 1.5, 3),
    "fit_bank": frame_race("bank_marketing", BOOSTERS, 1.2, 2.5),
    "fit_coupons": frame_race("coupons", BOOSTERS, 1.2, 2.5),
    "fit_amazon": frame_race("amazon_access", BOOSTERS, 1.2, 2.5),
    "fit_hpc_jobs": frame_race("hpc_jobs", BOOSTERS, 1.2, 2.5),
}

HESSBOOST = {OURS: models.gbdt, "hessboost": models.hessboost}

SPECIALISTS = {
    "hessboost_tall": Race("Fit `dense(1_000_000, 28)`", TALL, entries(HESSBOOST), 3),
    "hessboost_wide": Race("Fit `dense(100_000, 200)`", WIDE, entries(HESSBOOST), 3),
    "hessboost_small": Race(
        "Fit `dense(2_000, 20)`, ten seeds", SMALL, entries(HESSBOOST), 3, turns=1
    ),
    "hessboost_multiclass": Race(
        "Fit `dense(100_000, 40, 10)`, 30 rounds", CLASSES, entries(HESSBOOST, rounds=30), 3
    ),
    "predict_compiled": Race(
        "Predict 100,000 dense rows, one thread",
        MEDIUM,
        {OURS: entry(models.gbdt, trials.predict), **compiled.PREDICTORS},
        1.5,
    ),
}

GENERAL = {
    "fit_float64": Race(
        "Fit `dense(100_000, 28)`, float64",
        MEDIUM,
        entries(FITTERS, form=inputs.as_float64),
    ),
    "fit_fortran": Race(
        "Fit `dense(100_000, 28)`, Fortran order",
        MEDIUM,
        entries(FITTERS, form=inputs.in_fortran_order),
    ),
    "fit_deep": Race(
        "Fit `dense(100_000, 28)`, 30 rounds of 1,023 leaves",
        MEDIUM,
        entries(FITTERS, rounds=30, leaves=1023),
    ),
    "predict_deep": Race(
        "Predict 100,000 dense rows, one thread, 30 trees of 1,023 leaves",
        MEDIUM,
        entries(PREDICTORS, trial=trials.predict, rounds=30, leaves=1023),
    ),
    "predict_csr": Race(
        "Predict 100,000 CSR rows, one thread, 30 trees from `text(5_000, 10_000)`",
        generated(text, 5_000, 10_000),
        entries(BOOSTERS, trial=trials.predict, rounds=30),
    ),
    "grid_search": Race(
        "`GridSearchCV(n_jobs=2)`, 13 fits on `dense(10_000, 28)`",
        generated(dense, 10_000, 28),
        entries(PREDICTORS, trial=trials.grid_search),
    ),
}


def seconds(run: Measurement) -> float:
    return nan if run.seconds is None else run.seconds


def peak(run: Measurement) -> float:
    return nan if run.peak_bytes is None else run.peak_bytes


def ratio(
    top: str, bottom: str, of: Callable[[Measurement], float] = seconds
) -> Callable[[Field], float]:
    return lambda measured: of(measured[top]) / of(measured[bottom])


def tenfold(what: str, large: str, small: str) -> tuple[Bound, Bound]:
    return (
        Bound(f"Ten times the {what}: time", ratio(large, small), at_most=12),
        Bound(f"Ten times the {what}: memory", ratio(large, small, peak), at_most=12),
    )


def share_of_float32_input(run: Measurement) -> float:
    return peak(run) / (4 * run.input_size["entries"])


def bytes_per_entry_or_column(run: Measurement) -> float:
    return peak(run) / (run.input_size["entries"] + run.input_size["columns"])


def bytes_per_row_beyond_state(run: Measurement) -> float:
    state_bytes = 2 * 8 * run.input_size["columns"]  # z and n, in float64.
    return (peak(run) - state_bytes) / run.input_size["rows"]


SPEED_UP = ratio("one thread", "two threads")

BOUNDS = {
    "threads": Scaling(
        "Trees on `dense(1_000_000, 28)`",
        TALL,
        {
            "two threads": entry(models.gbdt, TWO_THREADS),
            "one thread": entry(models.gbdt, ONE_THREAD),
        },
        (
            Bound("Speed of two threads against one", SPEED_UP, at_least=1.85),
            Bound(
                "Serial fraction that this implies", lambda m: serial_fraction(SPEED_UP(m))
            ),
        ),
    ),
    "more_rows": Scaling(
        "Trees on `dense(1_000_000, 28)`",
        TALL,
        {"all": entry(models.gbdt), "a tenth": entry(models.gbdt, form=inputs.a_tenth)},
        (
            *tenfold("rows", "all", "a tenth"),
            Bound(
                "Peak memory as a share of X",
                lambda m: share_of_float32_input(m["all"]),
                at_most=0.9,
            ),
        ),
    ),
    "more_trees": Scaling(
        "Trees on `dense(100_000, 28)`",
        MEDIUM,
        {"1,000 trees": entry(models.gbdt, rounds=1000), "100 trees": entry(models.gbdt)},
        tenfold("trees", "1,000 trees", "100 trees"),
    ),
    "more_entries": Scaling(
        "Trees on `text(100_000)`, 10 rounds",
        TEXT,
        {
            "all": entry(models.gbdt, rounds=10),
            "a tenth": entry(models.gbdt, form=inputs.a_tenth, rounds=10),
            "wide": entry(models.gbdt, form=inputs.ten_times_as_wide, rounds=10),
        },
        (
            *tenfold("entries", "all", "a tenth"),
            Bound(
                "Peak bytes per stored entry or column",
                lambda m: bytes_per_entry_or_column(m["all"]),
            ),
            Bound(
                "The same, with the entries spread over ten times the columns",
                lambda m: bytes_per_entry_or_column(m["wide"]),
            ),
        ),
    ),
    "scoring": Scaling(
        "Default trees on `adult`",
        real("adult"),
        {
            "loss": entry(models.default_gbdt),
            "roc_auc": entry(models.default_gbdt, scoring="roc_auc"),
        },
        (Bound('Time with `scoring="roc_auc"`', ratio("roc_auc", "loss"), at_most=1.5),),
    ),
    "quantile": Scaling(
        "Default trees on `california_housing`, `diamonds` and `nls_wages`",
        real("california_housing", "diamonds", "nls_wages"),
        {
            "squared": entry(models.default_gbdt),
            "quantile": entry(models.default_gbdt, loss="quantile", quantile=0.9),
        },
        (Bound("Time with `quantile=0.9`", ratio("quantile", "squared"), at_most=2),),
    ),
    "ftrl_passes": Scaling(
        "FTRL on `clicks(1_000_000)`",
        CLICKS,
        {
            "ordered": ORDERED_PASS,
            "shuffled": entry(models.ftrl_pass, ONE_THREAD, shuffle=True),
            "eight settings": entry(models.ftrl_grid_pass, ONE_THREAD),
            "a tenth": ORDERED_PASS._replace(form=inputs.a_tenth),
        },
        (
            Bound(
                "Time, shuffled against ordered", ratio("shuffled", "ordered"), at_most=2.5
            ),
            Bound(
                "Time, eight settings against one",
                ratio("eight settings", "ordered"),
                at_most=4,
            ),
            Bound(
                "Peak bytes per row beyond the state, ordered",
                lambda m: bytes_per_row_beyond_state(m["ordered"]),
                at_most=40,
            ),
            Bound(
                "Peak bytes per row beyond the state, shuffled",
                lambda m: bytes_per_row_beyond_state(m["shuffled"]),
                at_most=40,
            ),
            *tenfold("rows", "ordered", "a tenth"),
        ),
    ),
}

VOWPAL_GRID = {
    f"Vowpal Wabbit, alpha {rate}, l1 {l1:g}": Contestant(
        partial(vowpal.one_pass, ftrl_alpha=rate, l1=l1)
    )
    for rate in models.GRID_RATES
    for l1 in models.GRID_L1S
}

ACCURACY = {
    "default_trees": Accuracy(
        "`GBDTClassifier` and `GBDTRegressor` against CatBoost",
        real("table", "clicks"),
        {
            OURS: entry(models.default_gbdt),
            "CatBoost": entry(models.default_catboost, form=inputs.with_missing_as_a_level),
            "LightGBM": entry(models.default_lightgbm),
            "Blend": entry(models.default_blend),
            "Adam": entry(models.default_adam),
        },
        mean_loss=0.97,
        median_loss=0.99,
        mean_speed=15,
        bystanders=("LightGBM", "Blend", "Adam"),
    ),
    "default_rich": Accuracy(
        "Trees on raw dates and text against CatBoost with calendar columns and text features",
        real("rich"),
        {
            OURS: entry(models.default_gbdt),
            "CatBoost": entry(models.default_catboost, form=inputs.with_calendar_columns),
        },
        mean_loss=0.99,
        worst_loss=1.02,
        mean_speed=10,
    ),
    "default_ftrl_frames": Accuracy(
        "`FTRLClassifier` on raw frames against a prepared `LogisticRegression`",
        real("table", only_classes=True),
        entries({OURS: models.default_ftrl, "LogisticRegression": models.prepared_linear}),
        mean_loss=1.01,
        mean_speed=2,
    ),
    "default_ftrl": Accuracy(
        "`FTRLClassifier` against the better of `LogisticRegression` and `SGDClassifier`",
        real("text", "svmlight"),
        {
            OURS: entry(models.default_ftrl),
            "LogisticRegression": entry(models.default_logistic),
            "SGDClassifier": entry(models.default_sgd),
        },
        mean_loss=0.97,
    ),
    "default_ftrl_cv": Accuracy(
        "`FTRLClassifierCV` against `LogisticRegressionCV`",
        real("text", "svmlight"),
        {
            OURS: entry(models.default_ftrl_cv),
            "LogisticRegressionCV": entry(models.default_logistic_cv),
        },
        mean_loss=0.99,
        mean_speed=20,
    ),
    "default_clicks": Accuracy(
        "`FieldHasher` and `FTRLClassifierCV` against Vowpal Wabbit, best of eight",
        real("clicks"),
        {OURS: entry(models.default_hashed_ftrl_cv), **VOWPAL_GRID},
        mean_loss=0.995,
    ),
    "default_rprop": Accuracy(
        "Rprop on raw frames against the best of a prepared linear model and two MLPs",
        real("table"),
        {
            OURS: entry(models.default_rprop),
            "Linear": entry(models.prepared_linear),
            "MLP, stopped early": entry(models.prepared_mlp, early_stopping=True),
            "MLP": entry(models.prepared_mlp),
        },
        mean_loss=0.99,
        mean_speed=3,
    ),
}

GROUPS: dict[str, dict[str, Any]] = {
    "speed": SPEED,
    "frames": FRAMES,
    "specialists": SPECIALISTS,
    "bounds": BOUNDS,
    "general": GENERAL,
    "accuracy": ACCURACY,
}
CASES: dict[str, Case] = {
    name: case for group in GROUPS.values() for name, case in group.items()
}
