"""Errors whose message is meant for the user, with the exit status of each."""

EXIT_DAMAGED = 3
"""The job finished, but some input was damaged or unreadable."""
EXIT_SILENT = 4
"""The job finished, but a camera has had no footage for longer than was allowed."""
EXIT_HUNG = 124
"""A process ended itself, because its decoder hung."""


class BgdaskError(Exception):
    """A failure that one line explains."""

    exit_status = 1


class UsageError(BgdaskError, ValueError):
    """A wrong call: a bad option, a missing path, a conflict with the store."""

    exit_status = 2


class StorageError(BgdaskError):
    """An object store refused us or stayed away. It says nothing about the file itself."""
