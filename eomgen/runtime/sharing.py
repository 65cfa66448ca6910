"""Sharing work out through any `concurrent.futures.Executor`."""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from eomgen.errors import ArgumentError

SHARES = 32  # Enough to keep a cluster busy, and to lose little with a worker.

Result = TypeVar("Result")
_arrived: dict[str, _Parcel] = {}


class _Parcel:
    """Work that a worker keeps, to build its functions once however many shares it is given."""

    def __init__(self, token: str, work: Callable[..., Any]) -> None:
        self.token, self.work = token, work

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.token, self.work)


def shared_out(
    executor: Any, work: Callable[..., Result], shares: Iterable[tuple[Any, ...]]
) -> Iterator[Result]:
    """Yield `work(*share)` for each share, in order. On a failure the rest are cancelled."""
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise ArgumentError(
            "`executor` must be a concurrent.futures.Executor, such as ProcessPoolExecutor(), "
            f"not {executor!r}."
        )
    parcel, futures = _Parcel(uuid.uuid4().hex, work), []
    try:
        for share in shares:
            futures.append(executor.submit(_run, parcel, *share))
        while futures:
            yield futures[0].result()
            del futures[0]
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        if not any(word in str(error) for word in ("pickle", "local object")):
            raise
        raise ArgumentError(
            f"The work cannot be sent to another process: {error}. Define each function at the "
            "top level of a module, or use threads or dask, which can send any function."
        ) from error
    finally:
        for future in futures:
            future.cancel()


def _run(parcel: _Parcel, *share: Any) -> Any:
    return parcel.work(*share)


def _arrive(token: str, work: Callable[..., Any]) -> _Parcel:
    if (found := _arrived.get(token)) is None:
        _arrived.clear()
        _arrived[token] = found = _Parcel(token, work)
    return found
