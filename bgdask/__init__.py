"""Find everything that moved in an archive of fixed-camera footage."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that the command line starts at once.
_HOMES = {
    "BgdaskError": "bgdask.errors",
    "UsageError": "bgdask.errors",
    "run": "bgdask.api.run",
    "dry_run": "bgdask.api.run",
    "rebuild": "bgdask.api.rebuild",
    "submit": "bgdask.cli.submit",
    "status": "bgdask.api.check",
    "verify": "bgdask.api.check",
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
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bgdask' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
