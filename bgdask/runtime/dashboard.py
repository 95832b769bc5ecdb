"""Tell the owner of a run, and nobody else, where its dashboard is."""

import os
import stat
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from tornado.web import RequestHandler

from bgdask.runtime.privacy import PrivateScheduler
from bgdask.runtime.progress import say


def offer_dashboard(scheduler: PrivateScheduler, cleanup: ExitStack) -> None:
    """Print the dashboard's address. It is built for its first visitor: Bokeh is slow to import."""
    routes, path = scheduler.http_application, scheduler.secret_path

    class FirstVisit(RequestHandler):
        def get(self) -> None:
            from distributed.dashboard.scheduler import connect

            if not routes.applications:
                connect(routes, scheduler.http_server, scheduler, path)
            self.redirect(f"{path}/status")

    routes.add_handlers(".*", [(f"{path}/dashboard", FirstVisit)])
    address = f"http://127.0.0.1:{scheduler.http_server.port}{path}/dashboard"
    if _anyone_can_read_our_log():
        file = cleanup.enter_context(NamedTemporaryFile("w", prefix="bgdask-dashboard-"))  # noqa: SIM115
        print(address, file=file, flush=True)
        address = f"anyone can read this log, so the address is in {file.name}"
    say(f"Dashboard: {address}")


def _anyone_can_read_our_log() -> bool:
    with suppress(OSError, ValueError, AttributeError):  # It may be no file at all.
        number = sys.stderr.fileno()
        mode = os.fstat(number).st_mode
        if stat.S_ISREG(mode) and mode & stat.S_IROTH:
            folders = Path(f"/dev/fd/{number}").resolve().parents
            return all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)
    return False
