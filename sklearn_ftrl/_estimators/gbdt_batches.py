"""Boosted trees on rows that come in batches, from disk or on other machines."""

from functools import partial, reduce
from typing import Any, TypeVar

from sklearn_ftrl._base.learner import Rows
from sklearn_ftrl._base.parameters import check_integer
from sklearn_ftrl._batches.batches import (
    MAX_SCORED_TRAINING_ROWS,
    MAX_SCORED_VALIDATION_ROWS,
    Batches,
    BatchLearner,
    validation_stream,
)
from sklearn_ftrl._batches.cache import Arrays, Cache
from sklearn_ftrl._batches.sources import Site, first_rows
from sklearn_ftrl._batches.stream import Stream
from sklearn_ftrl._tables.encoder import TableEncoder, TableSums
from sklearn_ftrl._tables.recipe import Recipe, Survey, choose_recipe
from sklearn_ftrl._tables.schema import Table
from sklearn_ftrl._trees.boosting.histograms import Scattered
from sklearn_ftrl._trees.boosting.tree_shard import Shard
from sklearn_ftrl._trees.boosting.windows import Windows
from sklearn_ftrl._trees.learner import TreeFit
from sklearn_ftrl._trees.trainer import Measure
from sklearn_ftrl.boosting.shards import Shards

Self = TypeVar("Self", bound="TreeBatchesMixin")


class TreeBatchesMixin(BatchLearner):
    """`fit_batches` for the trees."""

    boost_by: str

    def fit_batches(
        self: Self,
        batches: Any,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        rows_per_layer: int | None = None,
        cache_dir: Any = None,
    ) -> Self:
        """Fit the trees to more rows than memory holds.

        Parameters
        ----------
        batches : iterable or callable
            A re-iterable, or a function that returns an iterator, of ``(X, y)`` or
            ``(X, y, sample_weight)`` in the forms that `fit` takes. Every pass must give
            the same batches.
        X_val, y_val, sample_weight_val : default=None
            Validation rows for early stopping, in memory.
        rows_per_layer : int, default=None
            Grow each layer from the next so many rows, rounded up to whole batches, and
            keep no cache. It needs ``boost_by="layer"``. None uses all rows for each layer.
        cache_dir : path, default=None
            The folder for the memory-mapped cache, of which nothing remains afterwards.
            None is the system's temporary folder.

        Returns
        -------
        self : object
        """
        if rows_per_layer is not None:
            rows_per_layer = check_integer("rows_per_layer", rows_per_layer, at_least=1)
            if self.boost_by != "layer":
                raise ValueError("rows_per_layer needs boost_by='layer'.")
            if cache_dir is not None:
                raise ValueError("With rows_per_layer there is no cache. Drop cache_dir.")
        return self._fit_source(
            Stream(batches, None if rows_per_layer else Cache(cache_dir)),
            validation_stream(X_val, y_val, sample_weight_val),
            rows_per_layer=rows_per_layer,
        )

    def _read_batch_X(self: Any, X: Any, *, reset: bool) -> Any:
        X = self._read_X(X, reset=reset, schema=vars(self).get("_schema"))
        if reset and isinstance(X, Table):
            self._schema = X.schema
        return X

    def _train_on_batches(
        self, train: Batches, validation: Batches | None, *, resumes: bool, **options: Any
    ) -> None:
        fit = BatchTreeFit(self, train, continues=resumes, **options)
        self.__dict__.update(fit.run(train, validation))


class BatchTreeFit(TreeFit):
    """A `TreeFit` whose rows are `Batches`."""

    def __init__(
        self,
        estimator: Any,
        batches: Batches,
        *,
        continues: bool,
        rows_per_layer: int | None = None,
    ) -> None:
        super().__init__(estimator, batches.n_rows, continues=continues)
        self.rows_per_layer = rows_per_layer
        self.has_tables = self.encoder is not None or "_schema" in vars(estimator)
        if not batches.source.is_local:
            # This process only scans histograms. Idle threads would spin beside workers.
            self.n_threads = 1

    def _split(self, rows: Batches) -> tuple[Batches, Batches]:
        estimator, limit = self.estimator, MAX_SCORED_VALIDATION_ROWS
        # Without a cache, the validation rows must fit in memory.
        if self.rows_per_layer and estimator.validation_fraction * rows.n_rows > limit:
            return rows.set_aside(limit, estimator.validation_split, self.seed)
        return rows.split(estimator, self.seed)

    def _begin(self, train: Any, validation: Any) -> tuple[Any, Any]:
        """Make the booster; return the batches as the features that it reads."""
        if self.has_tables:
            train = self._encode(train)
            assert self.encoder is not None
            if validation is not None:
                validation = validation.map(partial(_transform, self.encoder))
        shape = train.source.map(_describe_shape).first()
        held_out = None
        if validation is not None:
            held_out = self._settle(validation, is_held_out=True)
        shards: Shards
        if self.rows_per_layer is None:
            shards = self._settle(train, is_held_out=False)
        else:
            n_rows = min(self.rows_per_layer, train.n_rows)
            shards = Windows(train.source, n_rows, self.n_threads)
        self.make_booster(shards, held_out, **shape)
        if self.rows_per_layer is None and self.booster.rules.refresh_bins is None:
            shards.tell("forget_values")
        return train, validation

    def _settle(self, batches: Batches, *, is_held_out: bool) -> Scattered:
        build = partial(_build_shard, is_held_out)
        return Scattered(batches.settle(build, self.estimator.n_jobs))

    def _encode(self, train: Any) -> Batches:
        """Survey the levels and add them up, in a pass each; cross-fitting is left lazy."""
        reader, offsets = self.estimator._reader(), first_rows(train.sizes)
        survey = reduce(Survey.merge, train.source.map(partial(_survey, reader)).results())
        recipe = choose_recipe(survey, seed=self.seed, may_pair=self.constraints.may_pair)
        parts = train.source.map(partial(_add_up, reader, recipe), offsets)
        sums = reduce(TableSums.merge, parts.results())
        earlier = self._settle_encoder(sums.to_encoder())
        if earlier is None:
            return train.map(partial(_cross_fit, sums), offsets)
        return train.map(partial(_transform, earlier))

    def _measure(self, train: Any, validation: Any) -> Measure | None:
        if not self.estimator._scores_by_loss():
            train = train.sample(MAX_SCORED_TRAINING_ROWS)
            if validation is not None:
                validation = validation.sample(MAX_SCORED_VALIDATION_ROWS)
        return super()._measure(train, validation)


def _describe_shape(rows: Rows) -> dict[str, Any]:
    return {
        "n_features": rows.X.shape[1],
        "n_targets": rows.y.size // len(rows.y),
    }


def _build_shard(is_held_out: bool, rows: Arrays, site: Site) -> Shard:
    return Shard(
        *rows,
        site.n_threads,
        runs=site.runs,
        is_held_out=is_held_out,
        allocate=site.allocate,
    )


def _survey(reader: Any, rows: Rows) -> Survey:
    return Survey.of(rows.X, reader._encoding_targets(rows.y), rows.weights)


def _add_up(reader: Any, recipe: Recipe, rows: Rows, first_row: int) -> TableSums:
    targets = reader._encoding_targets(rows.y)
    return TableSums.of(recipe, rows.X, targets, rows.weights, first_row)


def _cross_fit(sums: TableSums, rows: Rows, first_row: int) -> Rows:
    return rows._replace(X=sums.cross_fit(rows.X, first_row))


def _transform(encoder: TableEncoder, rows: Rows) -> Rows:
    return rows._replace(X=encoder.transform(rows.X))
