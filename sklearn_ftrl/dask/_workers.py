"""Shards that live on Dask workers, and are rebuilt when one dies.

A shard is a Dask actor, since a question to an actor skips the scheduling of a task, which
would take longer than a layer of a tree. Orders are put off and travel with the next
question. A rebuilt shard starts from its rows and follows the whole log.

Calls and answers travel as pickles of our own: Dask delivers arrays at any byte offset of its
messages, and kernels need them aligned.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import cloudpickle

from sklearn_ftrl._batches.sources import Group
from sklearn_ftrl._batches.stamps import Call, Contribution, Follower, StampedAccumulator

# While an answer is awaited, it is checked this often that its worker lives.
PATIENCE_SECONDS = 0.5
# A shard that is lost this often during one question is probably what kills its workers.
MAX_ATTEMPTS = 4
# How long a fit waits when there is no worker left at all.
SECONDS_WITHOUT_WORKERS = 120


class Home(NamedTuple):
    """Where a shard should be built, and how: ``make(*ingredients)``, which are futures."""

    worker: str | None
    make: Callable[..., Any]
    ingredients: list[Any]


def preferring(worker: str | None) -> dict[str, Any]:
    """Return the options of a task that should run on a worker, as long as that lives."""
    return {"workers": [worker], "allow_other_workers": True} if worker else {}


class _Failure(NamedTuple):
    """A shard's own error, as opposed to one in reaching it."""

    error: Exception


class _Host:
    """The actor around a shard."""

    def __init__(self, shard_id: int, pickled_make: bytes, *ingredients: Any) -> None:
        self._follower: Follower | _Failure
        try:
            shard = cloudpickle.loads(pickled_make)(*ingredients)
            self._follower = Follower(shard_id, shard)
        except Exception as error:
            self._follower = _Failure(error)

    def follow(self, start: int, pickled_calls: bytes) -> Contribution | _Failure:
        if isinstance(self._follower, _Failure):
            return self._follower
        try:
            answer = self._follower.follow(start, cloudpickle.loads(pickled_calls))
            return answer._replace(value=cloudpickle.dumps(answer.value))
        except Exception as error:
            return _Failure(error)


class _Link:
    """The way to one shard, and how much of the log that shard is known to have followed."""

    def __init__(self, client: Any, shard_id: int, home: Home) -> None:
        self._client, self.shard_id, self._home = client, shard_id, home
        self.last_error: Exception | None = None
        self.build(home.worker)

    def build(self, worker: str | None) -> None:
        """Start to build the shard, on the given worker if that lives."""
        _, make, ingredients = self._home
        self._future = self._client.submit(
            _Host, self.shard_id, cloudpickle.dumps(make), *ingredients,
            actor=True, pure=False, **preferring(worker),
        )  # fmt: skip
        self._actor: Any = None
        self.stamp = 0

    def send(self, pickled_calls: bytes) -> Any:
        """Return the future of an answer, or None if the shard is lost."""
        try:
            with self._client.as_current():
                self._actor = self._actor or self._future.result()
                return self._actor.follow(self.stamp, pickled_calls)
        except Exception as error:
            self.last_error = error
            return None

    def receive(self, answer: Any) -> list[Contribution]:
        """Wait for what the shard delivers, which is nothing if it is lost."""
        # A call to a dead worker may never end, but the scheduler fails the actor's future.
        while answer is not None and self._future.status == "finished":
            is_final = answer.done()
            try:
                delivery = answer.result(timeout=PATIENCE_SECONDS)
            except Exception as error:
                self.last_error = error
                if is_final:
                    break
            else:
                if isinstance(delivery, _Failure):
                    raise delivery.error
                return [delivery]
        return []


class WorkerGroup(Group):
    """Shards on a cluster. Dask frees them when this object is dropped."""

    def __init__(self, client: Any, homes: list[Home]) -> None:
        self._client = client
        self._links = [_Link(client, *item) for item in enumerate(homes)]
        self._log: list[Call] = []

    def tell(self, method: str, *args: Any) -> None:
        self._log.append((method, args))

    def ask(self, method: str, *args: Any, changes_state: bool = False) -> Iterator[Any]:
        self.tell(method, *args)
        answers = StampedAccumulator(len(self._log))
        awaited = self._links
        for _ in range(MAX_ATTEMPTS):
            self._exchange(awaited, answers)
            awaited = [link for link in awaited if link.shard_id not in answers]
            if not awaited:
                if not changes_state:
                    self._log[-1] = None
                return map(cloudpickle.loads, answers.take())
            self._client.wait_for_workers(1, timeout=SECONDS_WITHOUT_WORKERS)
            for link in awaited:
                link.build(None)
        raise RuntimeError(
            f"A shard of the rows was lost {MAX_ATTEMPTS} times in a row. Its workers may be "
            "running out of memory, or its blocks were scattered and cannot be computed "
            "again. Add workers, or load the data with Dask's own readers."
        ) from awaited[0].last_error

    def _exchange(self, links: list[_Link], answers: StampedAccumulator) -> None:
        """Send each shard the calls that it has yet to hear, and gather the answers."""
        news = {
            stamp: cloudpickle.dumps(self._log[stamp:])
            for stamp in {link.stamp for link in links}
        }
        pending = [link.send(news[link.stamp]) for link in links]
        for link, answer in zip(links, pending, strict=True):
            for contribution in link.receive(answer):
                if answers.add(contribution):
                    self._links[contribution.shard_id].stamp = contribution.stamp
