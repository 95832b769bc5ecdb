"""Numba compiles once on each node, and says so."""

import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from bgdask.runtime.version import source_digest


@cache
def compile_once(warm_up: Callable[[], object]) -> None:
    """Have the node's first process fill Numba's cache while its other processes wait."""
    import locket
    import numba

    from bgdask.kernels.jit import CACHE

    build = [warm_up.__module__, source_digest(), numba.__version__, platform.python_version()]
    build += [platform.node(), os.environ.get("NUMBA_CPU_NAME", "native")]
    done = CACHE / "compiled" / "-".join(build)
    if done.exists():
        return
    try:
        done.parent.mkdir(parents=True, exist_ok=True)
        lock = done.with_name(f"{done.name}.lock")
        lock.touch()
    except OSError:
        return  # With nowhere to keep the result, each process compiles as it goes.
    with locket.lock_file(str(lock)):
        if not done.exists():
            warm_up()
            done.touch()


@contextmanager
def on_compiling(callback: Callable[[], None], expected: bool = False) -> Iterator[None]:
    """Call back for each function that Numba does not find in its cache."""
    if not expected and "numba" not in sys.modules:
        yield
        return
    import numba  # noqa: F401 (another thread may be half-way through importing it)
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            callback()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
