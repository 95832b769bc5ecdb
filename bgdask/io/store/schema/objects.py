"""The tables of objects. Rows count from their span's first, and times are the timeline's."""

import numpy as np

from bgdask.io.store.tables import Table

_PART = [
    ("span", "i8"),
    ("part", "i8"),  # Names what one span holds of an object.
]
_WHEN = [("first", "i4"), ("last", "i4"), ("start", "i8"), ("end", "i8")]

PARTS = Table(
    "objects",
    np.dtype(
        [
            *_PART,
            ("follows", "i8"),  # The part in the span before that it goes on from, or -1.
            *_WHEN,
            ("frames", "i4"),  # In how many it was seen.
            ("area", "i4"),  # The mean, in pixels.
            ("longest_rest", "i2"),  # Its steps count up to this `rest`. -1 if it is passed over.
        ]
    ),
)
STEPS = Table(
    "steps",
    np.dtype(
        [
            *_PART,
            *_WHEN,
            ("box", "i2", 4),
            ("outline", "u8"),  # An 8x8 bitmap of the box.
            ("rest", "i2"),  # Whole seconds since it appeared or moved, up to 255.
        ]
    ),
)
"""Where each object was during each quarter of a second."""
BOXES = Table("boxes", np.dtype([*_PART, ("row", "i4"), ("time", "i8"), ("box", "i2", 4)]))
"""Where each object was in each frame."""

TABLES = {table.name: table for table in (PARTS, STEPS, BOXES)}
