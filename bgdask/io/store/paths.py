"""Where the store keeps what is not Zarr. Keys are relative to its root."""

OWN = ".bgdask"
STATE = f"{OWN}/state"
UNUSABLE = f"{OWN}/unread"
PRUNED = f"{OWN}/pruned"
REPORTED = f"{OWN}/reported"
MOVING = f"{OWN}/moving"
JOURNAL = f"{OWN}/journal"
SCRATCH = f"{OWN}/scratch"
LOCKS = f"{OWN}/locks"
LOGS = f"{OWN}/logs"


def camera(name: str) -> str:
    return f"{OWN}/cameras/{name}"


def index(name: str) -> str:
    return f"{camera(name)}/index"


def days(name: str) -> str:
    return f"{camera(name)}/days"


def records(name: str, stage: str) -> str:
    return f"{camera(name)}/{stage}"


def table(name: str, table: str) -> str:
    """Hive's form, from which Parquet readers take a column `camera`."""
    return f"{table}.parquet/camera={name}"


def copies(key: str) -> tuple[str, str]:
    """Bookkeeping that cannot be made again from the footage is kept twice."""
    return key, f"{key}.spare"
