"""Stop this process's writing at a chosen step, as `kill -9` would."""

from itertools import count

import pytest

from bgdask.io.files.location import Local
from bgdask.io.files.s3 import S3


class Killed(BaseException):
    pass


def die_at(patch, step):
    """Let this process change a file `step` times, and then never again."""
    steps = count()

    def mortal(operation):
        def call(location, *arguments, **options):
            if "locks" not in location.url and next(steps) >= step:
                raise Killed
            return operation(location, *arguments, **options)

        return call

    for kind in Local, S3:
        for name in "write_bytes", "move_to", "delete", "delete_tree":
            patch.setattr(kind, name, mortal(getattr(kind, name)))


def survives(step, job, *arguments, **options):
    """Whether the job ends before it has taken that many steps."""
    with pytest.MonkeyPatch.context() as patch:
        die_at(patch, step)
        try:
            job(*arguments, **options)
        except Killed:
            return False
    return True
