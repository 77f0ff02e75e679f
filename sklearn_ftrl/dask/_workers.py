"""Shards that live on Dask workers, and are rebuilt when one dies.

A worker's shards live in one Dask actor, their *host*, since a call to an actor skips the
scheduling of a task, which would take longer than a layer of a tree. Each `tell` is put off and
sent with the next `ask`. A rebuilt host starts from its rows and replays the whole log of calls.

Calls and answers travel as pickles of our own: Dask delivers arrays at any byte offset of its
messages, and kernels need them aligned.
"""

import operator
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import cloudpickle

from sklearn_ftrl._batches.shards import LocalShards, Shards
from sklearn_ftrl.dask._session import POLL_SECONDS, Session
from sklearn_ftrl.dask._stamps import Call, Contribution, LogReader, StampedAccumulator

# A host that is lost this often during one call is probably what kills its workers.
MAX_ATTEMPTS = 4
# A host counts as lost if for this long it neither answers nor says that it is computing.
MAX_SILENT_SECONDS = 120


class _Failure(NamedTuple):
    """A shard's own error, as opposed to one in reaching it."""

    # The traceback of a live error would keep the shards alive in a cycle.
    pickled_error: bytes


class _Host:
    """The actor around a worker's shards."""

    # All the actors on a worker share a thread, so one may be waiting for another.
    _computing: ClassVar[set[int]] = set()

    def __init__(self, host_id: int, pickled_make: bytes, *inputs: Any) -> None:
        self._reader: LogReader | _Failure
        try:
            shards = cloudpickle.loads(pickled_make)(*inputs)
            self._reader = LogReader(host_id, LocalShards(shards))
        except Exception as error:
            self._reader = _Failure(cloudpickle.dumps(error))

    def catch_up(self, start: int, pickled_calls: bytes) -> Contribution | _Failure:
        if isinstance(self._reader, _Failure):
            return self._reader
        self._computing.add(id(self))
        try:
            answer = self._reader.catch_up(start, cloudpickle.loads(pickled_calls))
            return answer._replace(value=cloudpickle.dumps(answer.value))
        except Exception as error:
            return _Failure(cloudpickle.dumps(error))
        finally:
            self._computing.discard(id(self))

    async def is_computing(self) -> bool:
        """Dask runs a coroutine on its event loop, so this answers during `catch_up`."""
        return bool(self._computing)


class _Link:
    """The connection to one host, and how much of the log it is known to have applied."""

    def __init__(self, session: Session, worker: str | None, *arguments: Any) -> None:
        self._session, self._arguments = session, arguments
        self._future: Any = None
        self.last_error: Exception | None = None
        self.build(worker)

    def build(self, worker: str | None) -> None:
        """Start to build the host, on the given worker if it is still alive."""
        session = self._session
        if self._future is not None:
            session.client.cancel([self._future])
        self._future = session.submit(_Host, *self._arguments, worker=worker, actor=True)
        self._actor: Any = None
        self.stamp = 0

    def send(self, pickled_calls: bytes) -> Any:
        """Return the future of an answer, or None if the host is lost."""
        if self._actor is None:
            self._session.locate([self._future])
        try:
            # An actor's handle uses the current client, which need not be the default one.
            with self._session.client.as_current():
                self._actor = self._actor or self._future.result(MAX_SILENT_SECONDS)
                return self._actor.catch_up(self.stamp, pickled_calls)
        except Exception as error:
            self.last_error = error
            return None

    def receive(self, answer: Any) -> Contribution | None:
        """Wait for what the host delivers, which is None if it is lost."""
        deadline, probe = time.monotonic() + MAX_SILENT_SECONDS, None
        # A call to a dead worker may never end, but the scheduler fails the actor's future.
        while answer is not None and self._future.status == "finished":
            is_final = answer.done() or time.monotonic() > deadline
            try:
                result = answer.result(timeout=POLL_SECONDS)
            except Exception as error:
                self.last_error = error
            else:
                if isinstance(result, _Failure):
                    raise cloudpickle.loads(result.pickled_error)
                return result
            if is_final:
                break
            with suppress(Exception):
                if probe is None or probe.done():
                    answered, probe = probe, self._actor.is_computing()
                    if answered is not None and answered.result():
                        deadline = time.monotonic() + MAX_SILENT_SECONDS
        return None


class WorkerShards(Shards[Any]):
    """Shards on a cluster, which live until the session closes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._links: list[_Link] = []
        self._shard_ids: list[int] = []
        self._log: list[Call] = []

    def add_host(
        self,
        worker: str | None,
        shard_ids: list[int],
        make: Callable[..., list[Any]],
        inputs: list[Any],
    ) -> None:
        """Start to build the shards ``make(*inputs)``; the inputs are futures."""
        arguments = len(self._links), cloudpickle.dumps(make), *inputs
        self._links.append(_Link(self._session, worker, *arguments))
        self._shard_ids += shard_ids

    def tell(self, method: Any, *args: Any, **kwargs: Any) -> None:
        self._log.append(partial(_tell, method, args, kwargs))

    def ask(self, method: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        answers = chain.from_iterable(self._gather(partial(_ask, method, args, kwargs)))
        by_shard = dict(zip(self._shard_ids, answers, strict=True))
        return map(by_shard.pop, sorted(by_shard))

    def add_integers(self, method: Any, *args: Any, **kwargs: Any) -> Any:
        return reduce(operator.add, self._gather(partial(_add_up, method, args, kwargs)))

    def _gather(self, call: Call) -> Iterator[Any]:
        """Return each host's answer, and rebuild the hosts that are lost on the way."""
        self._log.append(call)
        answers, awaited = StampedAccumulator(len(self._log)), dict(enumerate(self._links))
        for attempt in range(MAX_ATTEMPTS):
            for link in awaited.values() if attempt else ():
                link.build(None)
            self._exchange(list(awaited.values()), answers)
            awaited = {at: link for at, link in awaited.items() if at not in answers}
            if not awaited:
                self._log[-1] = None
                return map(cloudpickle.loads, answers.take())
        raise RuntimeError(
            f"A shard of the rows was lost {MAX_ATTEMPTS} times in a row. Its workers may be "
            "running out of memory, or its blocks were scattered and cannot be computed "
            "again. Add workers, or load the data with Dask's own readers."
        ) from awaited.popitem()[1].last_error

    def _exchange(self, links: list[_Link], answers: StampedAccumulator) -> None:
        """Send each host the calls that it has yet to apply, and gather the answers."""
        pickled_calls = {
            stamp: cloudpickle.dumps(self._log[stamp:])
            for stamp in {link.stamp for link in links}
        }
        pending = [link.send(pickled_calls[link.stamp]) for link in links]
        for link, answer in zip(links, pending, strict=True):
            contribution = link.receive(answer)
            if contribution is not None and answers.add(contribution):
                link.stamp = contribution.stamp


def _tell(method: Any, args: Any, kwargs: Any, shards: Shards[Any]) -> None:
    shards.tell(method, *args, **kwargs)


def _ask(method: Any, args: Any, kwargs: Any, shards: Shards[Any]) -> list[Any]:
    return list(shards.ask(method, *args, **kwargs))


def _add_up(method: Any, args: Any, kwargs: Any, shards: Shards[Any]) -> Any:
    return shards.add_up(method, *args, **kwargs)
