"""Locations on S3. Each process finds its own keys, so none is stored, logged or sent."""

import errno
import io
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar, cast
from urllib.parse import urlsplit

import botocore.config
import botocore.exceptions
import botocore.session
from obstore import exceptions
from obstore.store import S3Store

from bgdask.errors import StorageError, UsageError
from bgdask.io.files.base import Location, Stat

T = TypeVar("T")

OUTAGE_SECONDS = 60
"""How long a request is tried again."""
FIRST_READ, LARGEST_READ = 1 << 17, 1 << 23

_BOTO_ERRORS = botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError
_UNTRUSTED = "InvalidCertificate"
_PUBLIC = re.compile(r"s3([.-](?!fips)[a-z]+(-[a-z]+)+-\d+)?\.amazonaws\.com")

_finding_keys = threading.Lock()
_regions: dict[str, str | None] = {}
"""Of the buckets that lie outside the user's region."""


class S3(Location):
    """An object, or the objects whose keys start with a folder's name."""

    @classmethod
    def parse(cls, bucket_and_key: str) -> Self:
        parts = [part for part in bucket_and_key.split("/") if part not in ("", ".")]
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
        return self._ask(lambda client: any(client.list(self.key, chunk_size=1)))

    def stat(self) -> Stat:
        return _stat(self._ask(lambda client: client.head(self.key)))

    def names(self) -> list[str]:
        found = self._ask(lambda client: client.list_with_delimiter(self.key))
        keys = [*found["common_prefixes"], *(entry["path"] for entry in found["objects"])]
        return sorted({key.rpartition("/")[2] for key in keys if key != self.key})

    def walk(
        self, *, closed_by: str = "", unreachable: list[str] | None = None
    ) -> Iterator[tuple[Self, Stat]]:
        def listing(client: S3Store) -> list[tuple[str, Stat]]:
            pages = client.list(self.key, chunk_size=1000)
            return [(entry["path"], _stat(entry)) for page in pages for entry in page]

        found = self._ask(listing)
        # Consoles mark a folder with an empty object of its name.
        folders = {self.key, *(key.rpartition("/")[0] for key, _ in found)}
        for key, stat in found:
            if stat.size or key not in folders:
                yield type(self)(f"s3://{self.bucket}/{key}"), stat

    def open(self) -> BinaryIO:
        return cast(BinaryIO, _Reader(self))

    def read_bytes(self) -> bytes:
        return self._ask(lambda client: bytes(client.get(self.key).bytes()))

    def read_range(self, start: int, stop: int) -> bytes:
        return bytes(self._ask(lambda client: client.get_range(self.key, start=start, end=stop)))

    def read_ranges(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        starts, stops = zip(*ranges, strict=True)
        parts = self._ask(lambda client: client.get_ranges(self.key, starts=starts, ends=stops))
        return list(map(bytes, parts))

    def move_to(self, target: Self) -> None:
        self._ask(lambda client: client.copy(self.key, target.key))
        self.delete()

    def write_bytes(self, data: bytes, *, scratch: Location | None = None) -> None:
        # The parts of an upload that is broken off would stay, unseen and billed.
        self._ask(lambda client: client.put(self.key, data, use_multipart=False))

    def create(self, data: bytes) -> None:
        try:
            self._ask(lambda client: client.put(self.key, data, mode="create"))
        except FileExistsError:
            # An earlier try may have worked, and its answer been lost.
            if not (self.is_file() and self.read_bytes() == data):
                raise

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            self._ask(lambda client: client.delete(self.key))

    def delete_tree(self) -> None:
        def delete(client: S3Store) -> None:
            for page in client.list(self.key, chunk_size=1000):
                client.delete([entry["path"] for entry in page])

        self._ask(delete)

    def _ask(self, request: Callable[[S3Store], T]) -> T:
        """obstore tries again until an answer starts. An answer that breaks off is left to us."""
        deadline, redirected = time.monotonic() + OUTAGE_SECONDS, False
        while True:
            try:
                with _finding_keys:
                    client = _client(self.bucket, _regions.get(self.bucket))
                return request(client)
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise self._failure(error) from None
                raise FileNotFoundError(errno.ENOENT, "No such object", self.url) from None
            except exceptions.AlreadyExistsError:
                raise FileExistsError(errno.EEXIST, "The object exists", self.url) from None
            except (exceptions.BaseError, ValueError, *_BOTO_ERRORS) as error:
                if "redirect" in str(error) and not redirected:
                    _regions[self.bucket], redirected = _region_of(self.bucket), True
                elif not _is_outage(str(error)) or time.monotonic() > deadline:
                    raise self._failure(error) from None
            time.sleep(0.5)

    def _failure(self, error: Exception) -> StorageError:
        """Never quote the server's answer: it may repeat the key and the session token."""
        text = str(error)
        if "status code: 400" in text and "<Code>" not in text:
            text = self._refusal() or text
        status = re.search(r"status code: (\d+ [A-Za-z ]+)", text)
        code = re.search(r"<Code>([A-Z][a-z][A-Za-z]{1,40})</Code>", text)
        if "InvalidObjectState" in text:
            return _Archived(self.url)
        if re.search("ExpiredToken|TokenRefreshRequired|InvalidToken", text):
            cause = "the session token has expired or is not valid; renew it, and run again"
        elif "RequestTimeTooSkewed" in text:
            cause = "this machine's clock is too far from the server's"
        elif re.search(r"status code: 40[13]", text):
            found = "these keys" if _session().get_credentials() else "no keys, and none were found"
            cause = f"access is denied with {found}; see AWS_ACCESS_KEY_ID and AWS_PROFILE"
        elif "NoSuchBucket" in text:
            cause = "there is no such bucket"
        elif status:
            cause = f"the server answered {status[1].strip()}" + (f" ({code[1]})" if code else "")
        elif _UNTRUSTED in text:
            cause = "the server's certificate is not trusted; see AWS_CA_BUNDLE"
        elif "HTTP error" in text:
            cause = f"no answer from the server for {OUTAGE_SECONDS} s"
        else:
            cause = text.splitlines()[0].partition("<")[0]
        return StorageError(f"{self}: {cause}")

    def _refusal(self) -> str:
        """The answer to a HEAD request has no body, so it takes a listing to learn the cause."""
        try:
            any(_client(self.bucket, _regions.get(self.bucket)).list(self.key, chunk_size=1))
        except (exceptions.BaseError, OSError) as error:
            return str(error)
        return ""


class _Archived(StorageError, OSError):
    """Unlike other refusals, this is of one file only, and a job goes on without it."""

    def __init__(self, url: str) -> None:
        self.url, self.strerror = url, "it is in cold storage; restore it first"

    def __str__(self) -> str:
        return f"{self.url}: {self.strerror}"

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return _Archived, (self.url,)


def _is_outage(error: str) -> bool:
    return "HTTP error" in error and _UNTRUSTED not in error


def _stat(entry: Any) -> Stat:
    # A listing gives milliseconds and a HEAD request does not.
    return Stat(entry["size"], int(entry["last_modified"].timestamp()) * 10**9)


class _Reader(io.RawIOBase):
    """Ranged reads, which grow for as long as they follow one another.

    The first block is kept, because a demuxer comes back to it after reading an index at the end.
    """

    def __init__(self, file: S3) -> None:
        self._file, self.name = file, file.url
        self._size = file.stat().size
        self._position = self._start = 0
        self._block = self._first = b""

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

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)

    def _fetch(self, stop: int) -> None:
        start = self._position
        if start < len(self._first):
            self._start, self._block = 0, self._first
            return
        follows = 0 <= start - self._start - len(self._block) < FIRST_READ // 8
        ahead = min(max(2 * len(self._block) * follows, FIRST_READ), LARGEST_READ)
        self._start, self._block = start, self._file.read_range(start, max(stop, start + ahead))
        if start == 0:
            self._first = self._block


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


def _region_of(bucket: str) -> str | None:
    """obstore follows no redirect. S3 names a bucket's region even as it refuses a request."""
    unsigned = botocore.config.Config(signature_version=botocore.UNSIGNED)
    with _finding_keys, suppress(botocore.exceptions.BotoCoreError):
        try:
            answer = _session().create_client("s3", config=unsigned).head_bucket(Bucket=bucket)
        except botocore.exceptions.ClientError as refusal:
            answer = refusal.response
        return answer["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region")
    return None


@cache
def _client(bucket: str, region: str | None = None) -> S3Store:
    """A client with the keys, region and endpoint that AWS's own tools would use."""
    region = region or os.environ.get("AWS_REGION") or _session().get_config_variable("region")
    config: Any = _endpoint(bucket, region) | ({"region": region} if region else {})
    options: Any = {"allow_http": True, "read_timeout": "20s", "timeout": "1h"}
    if bundle := _session().get_config_variable("ca_bundle"):
        try:
            options["root_certificate"] = Path(bundle).expanduser().read_bytes()
        except OSError as error:
            raise StorageError(f"the CA bundle {bundle} cannot be read: {error.strerror}") from None
    signed = _session().get_credentials() is not None
    return S3Store(
        bucket,
        config=config | {"skip_signature": not signed},
        credential_provider=_keys if signed else None,
        client_options=options,
        retry_config={
            "max_retries": 1000,
            "retry_timeout": timedelta(seconds=OUTAGE_SECONDS),
            "backoff": {"max_backoff": timedelta(seconds=2)},
        },
    )


def _endpoint(bucket: str, region: str | None) -> dict[str, Any]:
    """Nothing for AWS's public endpoints, which obstore knows."""
    found = _session().create_client("s3", region_name=region or "us-east-1").meta
    url = urlsplit(found.endpoint_url)
    if _PUBLIC.fullmatch(url.netloc):
        return {}
    # AWS's FIPS endpoints take a bucket only in the name of the host.
    style = (found.config.s3 or {}).get("addressing_style")
    if style == "virtual" or url.netloc.startswith("s3-fips."):
        endpoint = url._replace(netloc=f"{bucket}.{url.netloc}").geturl()
        return {"endpoint": endpoint, "virtual_hosted_style_request": True}
    return {"endpoint": found.endpoint_url}
