"""Handing batches to a Dask cluster."""

import contextlib
import logging
import time
from collections.abc import Generator, Iterator
from pkgutil import resolve_name
from typing import Any

from jtc_sim.schema.errors import InputError, MachineError, import_extra
from jtc_sim.schema.version import VERSION
from jtc_sim.studies.workers.batch import BUILD, Batches, Finished, packed, run_batch

PATIENCE = 15.0  # seconds with no worker: long enough for one to be restarted
_FETCH_SECONDS = 5.0
_RESUME = "Finished trials are kept; the same command resumes."


def _dask() -> Any:
    return import_extra("distributed", "dask", "A study on a cluster")


@contextlib.contextmanager
def connected(client: Any) -> Iterator[Any]:
    """A Dask client: the one given, or a new one for an address."""
    if not isinstance(client, str):
        yield client
        return
    try:
        opened = _dask().Client(client, timeout=15, set_as_default=False)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"--scheduler {client}: cannot connect ({error}). "
            "Give the address that `dask scheduler` prints."
        ) from None
    with opened:
        yield opened


def _require_alike(where: str, name: str, expected: object, answer: object) -> None:
    if answer != expected:
        problem = (
            f"cannot import {name.split(':')[0]} ({answer})"
            if isinstance(answer, Exception)
            else f"has jtc-sim {answer}, but this is {expected}"
        )
        raise MachineError(
            f"The Dask {where} {problem}. Install this version of jtc-sim there, with the same "
            f"extras, and restart it. {_RESUME}"
        )


class _Workers:
    """Checks each worker when it first appears, and notices when there is none."""

    def __init__(self, client: Any, needs_torch: bool) -> None:
        self._client, self._checked, self._last_seen = client, set[str](), time.monotonic()
        # Only the standard library is asked to answer, since jtc-sim may be what is missing.
        self._answers = {
            "jtc_sim:__version__": VERSION,
            "jtc_sim.studies.workers.batch:BUILD": BUILD,
        }
        for name, expected in self._answers.items():  # it unpacks the tasks, so it needs them too
            try:
                answer = client.run_on_scheduler(resolve_name, name)
            except Exception as error:
                answer = error
            _require_alike("scheduler", name, expected, answer)
        if needs_torch:
            self._answers |= {f"{name}:__name__": name for name in ("torch", "array_api_compat")}
        if getattr(client.cluster, "plan", None) and not client.nthreads():
            logging.getLogger(__name__).warning("Waiting for the cluster's first worker.")
            client.wait_for_workers(1)

    def threads(self) -> dict[str, int]:
        """Of the workers that are there now, by address."""
        threads: dict[str, int] = self._client.nthreads()
        if new := threads.keys() - self._checked:
            for name, expected in self._answers.items():
                answers = self._client.run(resolve_name, name, workers=list(new), on_error="return")
                for address, answer in answers.items():
                    if not isinstance(answer, OSError):  # then it has just gone
                        _require_alike(f"worker {address}", name, expected, answer)
            self._checked |= new
        if threads:
            self._last_seen = time.monotonic()
        elif time.monotonic() - self._last_seen > PATIENCE:
            raise MachineError(
                f"The cluster has had no worker for {PATIENCE:g} s. Start one with `dask worker`. "
                f"{_RESUME}"
            )
        return threads


async def _fetched(future: Any) -> Any:
    return await future


def _finished(batches: Batches, client: Any, running: set[Any]) -> Iterator[Finished]:
    workers, waiting, held = _Workers(client, batches.needs_torch), iter(batches), None
    while True:
        if not (threads := workers.threads()):
            time.sleep(0.2)
            continue
        # Submitted and not scattered, so that the scheduler can send it again if a worker dies.
        held = held or client.submit(dict, packed(batches.files), pure=False)
        room = 2 * max(sum(threads.values()), 2) - len(running)
        for _, batch in zip(range(room), waiting, strict=False):
            running.add(client.submit(run_batch, batch, held, pure=False))
        if not running:
            return
        with contextlib.suppress(TimeoutError):
            _dask().wait(running, timeout=1, return_when="FIRST_COMPLETED")
        done = [future for future in running if future.done()]
        workers.threads()  # one that has just joined is checked before its rows are taken
        for future in done:
            try:  # `result` would wait for ever if the rows went with the last worker
                finished = client.sync(_fetched, future, callback_timeout=_FETCH_SECONDS)
            except TimeoutError:
                break
            running.remove(future)
            yield finished


def run_on_cluster(batches: Batches, client: Any) -> Generator[Finished, None, None]:
    running: set[Any] = set()
    try:
        with client.as_current():
            yield from _finished(batches, client, running)
    except InputError:
        raise
    except (Exception, _dask().CancelledError) as error:
        raise MachineError(
            f"The cluster failed ({type(error).__name__}: {error}). {_RESUME}"
        ) from None
    finally:
        running.clear()
