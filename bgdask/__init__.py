"""Find everything that moved in an archive of fixed-camera footage."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "BgdaskError": "bgdask.errors",
    "UsageError": "bgdask.errors",
    "run": "bgdask.api.run",
    "dry_run": "bgdask.api.run",
    "rebuild": "bgdask.api.rebuild",
    "submit": "bgdask.cli.main",
    "status": "bgdask.api.status",
    "verify": "bgdask.api.verify",
    "prune": "bgdask.api.prune",
    "open": "bgdask.api.dataset",
    "subtract": "bgdask.api.arrays",
    "train": "bgdask.api.training",
    "evaluate": "bgdask.api.evaluation",
    "events": "bgdask.results.listing",
    "export": "bgdask.results.exports",
    "report": "bgdask.results.report",
    "survey_learn": "bgdask.survey.learning",
    "survey_run": "bgdask.survey.running",
    "survey_teach": "bgdask.survey.teaching.server",
    "OnlineForestClassifier": "bgdask.survey.estimator",
}

if TYPE_CHECKING:
    from bgdask.api.arrays import subtract as subtract
    from bgdask.api.dataset import open as open
    from bgdask.api.evaluation import evaluate as evaluate
    from bgdask.api.prune import prune as prune
    from bgdask.api.rebuild import rebuild as rebuild
    from bgdask.api.run import dry_run as dry_run
    from bgdask.api.run import run as run
    from bgdask.api.status import status as status
    from bgdask.api.training import train as train
    from bgdask.api.verify import verify as verify
    from bgdask.cli.main import submit as submit
    from bgdask.errors import BgdaskError as BgdaskError
    from bgdask.errors import UsageError as UsageError
    from bgdask.results.exports import export as export
    from bgdask.results.listing import events as events
    from bgdask.results.report import report as report
    from bgdask.survey.estimator import OnlineForestClassifier as OnlineForestClassifier
    from bgdask.survey.learning import survey_learn as survey_learn
    from bgdask.survey.running import survey_run as survey_run
    from bgdask.survey.teaching.server import survey_teach as survey_teach
else:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bgdask' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
