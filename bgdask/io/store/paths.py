"""Where the store keeps what is not Zarr. Keys are relative to its root."""

OWN = ".bgdask"
STATE = f"{OWN}/state"
UNUSABLE = f"{OWN}/unusable"
JOURNAL = f"{OWN}/journal"
SCRATCH = f"{OWN}/scratch"
LOCKS = f"{OWN}/locks"
LOGS = f"{OWN}/logs"


def ledger(camera: str) -> str:
    return f"{OWN}/cameras/{camera}/ledger"


def grid(camera: str) -> str:
    return f"{OWN}/cameras/{camera}/grid"


def records(camera: str) -> str:
    return f"{OWN}/cameras/{camera}/spans"


def copies(key: str) -> tuple[str, str]:
    """Bookkeeping that cannot be made again from the footage is kept twice."""
    return key, f"{key}.spare"
