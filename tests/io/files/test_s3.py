import os
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import pytest

from bgdask.demo.street import Street
from bgdask.errors import StorageError
from bgdask.io.files import s3 as module
from bgdask.io.files.location import locate
from tests.relay import Relay


@pytest.fixture(autouse=True)
def new_clients(s3, monkeypatch, tmp_path):
    """Keys and endpoints are looked up again, and never in the user's own files."""
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    forget_clients()
    yield
    forget_clients()


def forget_clients():
    module._regions.clear()
    module._client.cache_clear()
    module._session.cache_clear()


@pytest.fixture
def relay(monkeypatch):
    with closing(Relay(os.environ["AWS_ENDPOINT_URL"])) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield relay


def test_a_profile_gives_the_keys_and_the_endpoint(s3, tmp_path, monkeypatch):
    (tmp_path / "credentials").write_text(
        f"[site]\naws_access_key_id = {os.environ['AWS_ACCESS_KEY_ID']}\n"
        f"aws_secret_access_key = {os.environ['AWS_SECRET_ACCESS_KEY']}\n"
    )
    (tmp_path / "config").write_text(
        f"[profile site]\nendpoint_url = {os.environ['AWS_ENDPOINT_URL']}\n"
    )
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL":
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_PROFILE", "site")
    assert "//127.0.0.1:" in module._client(s3.bucket).config["endpoint"]
    (s3 / "a").write_bytes(b"content")
    assert (s3 / "a").read_bytes() == b"content"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AWS_SECRET_ACCESS_KEY", "mistyped", "access is denied with these keys"),
        ("AWS_ACCESS_KEY_ID", "mistyped", "access is denied with these keys"),
        ("AWS_PROFILE", "absent", r"profile \(absent\) could not be found"),
    ],
)
def test_wrong_keys_get_one_line_that_holds_no_key(s3, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    for request in s3.names, (s3 / "a").read_bytes, (s3 / "a").exists:
        with pytest.raises(StorageError, match=cause) as raised:
            request()
        for secret in "\n", os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]:
            assert secret not in str(raised.value)


def test_the_environment_names_the_region_before_a_profile_does(s3, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[default]\nregion = us-west-2\n")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert module._client(s3.bucket).config["region"] == "eu-west-1"


def test_a_bucket_in_another_region_is_found(monkeypatch):
    class Elsewhere(BaseHTTPRequestHandler):
        def do_HEAD(self):
            signed_for_it = "/ap-south-1/" in self.headers.get("Authorization", "")
            self.send_response(200 if signed_for_it else 301)
            self.send_header("x-amz-bucket-region", "ap-south-1")
            self.send_header("Content-Length", "7")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        assert locate("s3://far/a").stat().size == 7
        server.shutdown()


def test_a_missing_bucket_is_named():
    with pytest.raises(StorageError, match="s3://absent/a: there is no such bucket"):
        locate("s3://absent/a").is_dir()


def test_requests_outlast_an_outage(s3, relay):
    (s3 / "a").write_bytes(b"content")
    relay.close()
    threading.Timer(1, relay.start).start()
    assert (s3 / "a").read_bytes() == b"content"


def test_a_server_that_stays_away_is_no_fault_of_the_file(s3, relay, monkeypatch):
    monkeypatch.setattr(module, "OUTAGE_SECONDS", 0.2)
    relay.close()
    with pytest.raises(StorageError, match="no answer from the server"):
        (s3 / "a").open()


def test_answers_that_break_off_are_asked_for_again(s3, relay):
    content = os.urandom(1 << 20)
    for number in range(40):
        (s3 / f"{number:0200}").write_bytes(content if number == 0 else b"")
    relay.cut_after = 100_000
    assert (s3 / f"{0:0200}").read_bytes() == content
    relay.cut_after = 5000
    assert len(list(s3.walk())) == 40
    relay.cut_after = 0
    (s3 / "lock").create(b"ours")
    assert relay.cut_after is None


def test_a_video_is_read_in_few_requests_and_a_seek_reads_little(s3, relay, tmp_path):
    Street(seconds=4, noise=8).save(tmp_path / "a.mp4", crf=0, g=10, preset="ultrafast")
    content = (tmp_path / "a.mp4").read_bytes()
    (s3 / "a.mp4").write_bytes(content)
    relay.requests = relay.received = 0
    with av.open((s3 / "a.mp4").open()) as video:
        assert sum(packet.size > 0 for packet in video.demux()) == 100
    assert relay.requests <= 10
    assert relay.received < 1.1 * len(content)
    relay.received = 0
    with av.open((s3 / "a.mp4").open()) as video:
        video.seek(3 * av.time_base)
        assert next(video.decode()).time == 2.8
    assert relay.received < len(content) / 5
