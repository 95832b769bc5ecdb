"""The values of a class map."""

import numpy as np

ROAD, MARKING, DEFECT = 0, 1, 2
UNLABELLED = 255
TARGETS = (MARKING, DEFECT)
NAMES = {ROAD: "road", MARKING: "marking", DEFECT: "defect"}
COLOURS = np.array([(0, 0, 0), (0, 200, 255), (255, 40, 40)], np.uint8)
"""Each class's colour in an overlay."""
