"""Locations on S3. Each process finds its own keys, so none is stored, logged or sent."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, BinaryIO, Self, cast

import botocore.exceptions
import botocore.session
import obstore.exceptions
from obstore.store import S3Store

from bgdask.errors import StorageError, UsageError
from bgdask.io.location import Location, Stat

if TYPE_CHECKING:
    from zarr.abc.store import Store

OUTAGE = timedelta(seconds=60)
"""How long a request is tried again."""
FIRST_READ, LARGEST_READ = 1 << 17, 1 << 23


class S3(Location):
    """An object, or the objects whose keys start with a folder's name."""

    @classmethod
    def parse(cls, bucket_and_key: str) -> Self:
        parts = [part for part in bucket_and_key.split("/") if part]
        if not parts or not re.fullmatch(r"[\w.-]+", parts[0]):
            raise UsageError(
                "an S3 address reads s3://BUCKET/KEY; keys belong in the environment or in ~/.aws"
            )
        return cls("s3://" + "/".join(parts))

    @property
    def bucket(self) -> str:
        return self.url.split("/")[2]

    @property
    def key(self) -> str:
        return "/".join(self.url.split("/")[3:])

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            return bool(self.key and self.stat())
        return False

    def is_dir(self) -> bool:
        with suppress(FileNotFoundError), self._request() as client:
            return any(client.list(self.key, chunk_size=1))
        return False

    def stat(self) -> Stat:
        with self._request() as client:
            return _stat(client.head(self.key))

    def names(self) -> list[str]:
        with self._request() as client:
            found = client.list_with_delimiter(self.key)
        keys = [*found["common_prefixes"], *(entry["path"] for entry in found["objects"])]
        return sorted({key.rpartition("/")[2] for key in keys if key != self.key})

    def walk(self) -> Iterator[tuple[Self, Stat]]:
        with self._request() as client:
            for page in client.list(self.key, chunk_size=1000):
                for entry in page:
                    yield type(self)(f"s3://{self.bucket}/{entry['path']}"), _stat(entry)

    def open(self) -> BinaryIO:
        return cast(BinaryIO, _Reader(self))

    def read_bytes(self) -> bytes:
        with self._request() as client:
            return bytes(client.get(self.key).bytes())

    def read_range(self, start: int, stop: int) -> bytes:
        with self._request() as client:
            return bytes(client.get_range(self.key, start=start, end=stop))

    def move_to(self, target: Self) -> None:
        with self._request() as client:
            client.copy(self.key, target.key)
        self.delete()

    def read_ranges(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        starts, stops = zip(*ranges, strict=True)
        with self._request() as client:
            return list(map(bytes, client.get_ranges(self.key, starts=starts, ends=stops)))

    def write_bytes(
        self, data: bytes, *, exclusive: bool = False, scratch: Location | None = None
    ) -> None:
        with self._request() as client:
            client.put(self.key, data, mode="create" if exclusive else "overwrite")

    def delete(self) -> None:
        with suppress(FileNotFoundError), self._request() as client:
            client.delete(self.key)

    def delete_tree(self) -> None:
        with self._request() as client:
            for page in client.list(self.key, chunk_size=1000):
                client.delete([entry["path"] for entry in page])

    def zarr_store(self, *, read_only: bool = False) -> "Store":
        from zarr.storage import ObjectStore

        return ObjectStore(_client(self.bucket, self.key), read_only=read_only)

    @contextmanager
    def _request(self) -> Iterator[S3Store]:
        try:
            yield _client(self.bucket)
        except FileNotFoundError:
            raise FileNotFoundError(2, "No such object", self.url) from None
        except obstore.exceptions.AlreadyExistsError:
            raise FileExistsError(17, "The object exists", self.url) from None
        except (obstore.exceptions.BaseError, botocore.exceptions.BotoCoreError) as error:
            raise StorageError(f"{self}: {str(error).splitlines()[0]}") from None


def _stat(entry: Any) -> Stat:
    # A listing gives milliseconds and a HEAD request does not.
    return Stat(entry["size"], int(entry["last_modified"].timestamp()) * 10**9)


class _Reader(io.RawIOBase):
    """Ranged reads, which grow for as long as they follow one another."""

    def __init__(self, file: S3) -> None:
        self._file, self.name = file, file.url
        self._size = file.stat().size
        self._position = self._start = 0
        self._block = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        stop = self._size if size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < stop:
            if not 0 <= self._position - self._start < len(self._block):
                self._fetch(stop)
            parts.append(self._block[self._position - self._start : stop - self._start])
            self._position += len(parts[-1])
        return b"".join(parts)

    def _fetch(self, stop: int) -> None:
        follows = self._position == self._start + len(self._block)
        ahead = min(max(2 * len(self._block) * follows, FIRST_READ), LARGEST_READ)
        self._block = self._file.read_range(self._position, max(stop, self._position + ahead))
        self._start = self._position


@cache
def _session() -> botocore.session.Session:
    return botocore.session.get_session()


def _keys() -> Any:
    keys = _session().get_credentials().get_frozen_credentials()
    return {
        "access_key_id": keys.access_key,
        "secret_access_key": keys.secret_key,
        "token": keys.token,
        "expires_at": datetime.now(UTC) + timedelta(minutes=10),
    }


@cache
def _client(bucket: str, prefix: str = "") -> S3Store:
    """A client with the keys, region and endpoint that AWS's own tools would use."""
    return S3Store(
        bucket,
        prefix=prefix or None,
        credential_provider=_keys,
        client_options={"allow_http": True},
        retry_config={
            "max_retries": 100,
            "retry_timeout": OUTAGE,
            "backoff": {"max_backoff": timedelta(seconds=2)},
        },
    )
