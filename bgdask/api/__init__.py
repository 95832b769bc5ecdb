"""The jobs, as Python functions."""

WORKER_MODULES = (
    "bgdask.api.spans",
    "bgdask.api.intake.reading",
    "bgdask.stages.masks.span",
    "bgdask.stages.objects.span",
)
"""Local workers import these while the driver imports its own."""
