import sys
import time

from bgdask.runtime import progress as module
from bgdask.runtime.progress import Bar, progress
from tests.runtime.jobs import until


def test_a_bar_gives_the_rate_and_the_time_left(monkeypatch):
    monkeypatch.setattr(time, "monotonic", iter([0, 10]).__next__)
    bar = Bar("masks", 8000, "frames")
    bar.report("finished", 700)
    bar.advance(1500, "finished")
    bar.report("running", 500)
    assert str(bar) == "masks [#####               ]  25%  200.00 frames/s, 00:30 left"


def test_a_short_job_writes_nothing_to_a_log(capsys):
    with progress("masks", 10) as bar:
        bar.advance(10)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_s_bar_is_drawn_and_wiped(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(module, "REDRAW_SECONDS", 0.01)
    with progress("files", unit="files"):
        assert until(lambda: capsys.readouterr().err).startswith("\rfiles: 0 files")
    assert capsys.readouterr().err.endswith("\r\033[K")
