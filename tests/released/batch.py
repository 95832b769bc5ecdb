"""`python -m tests.released.batch JSON` runs named bgdask commands, and prints what each said.

The session's pool cannot see into a private /archive, so these share a Dask client instead.
"""

import json
import sys

from distributed import Client

from tests.released.answers import say

if __name__ == "__main__":
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        said = {name: say(*words) for name, words in json.loads(sys.argv[1]).items()}
    print(json.dumps(said))
