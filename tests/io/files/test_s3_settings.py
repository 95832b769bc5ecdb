"""AWS's settings and refusals, against a stand-in on loopback. AWS itself is never called."""

import ipaddress
import os
import pickle
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bgdask.errors import StorageError
from bgdask.io.files import s3 as module
from bgdask.io.files.location import locate
from tests.io.archives import index
from tests.io.files.test_s3 import forget_clients


@pytest.fixture(autouse=True)
def config(monkeypatch, tmp_path):
    """Test keys, and none of the user's settings. Gives the file that stands for ~/.aws/config."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test-secret",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": tmp_path / "config",
        "SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    monkeypatch.setattr(module, "OUTAGE_SECONDS", 0.5)
    forget_clients()
    yield tmp_path / "config"
    forget_clients()


@contextmanager
def server(monkeypatch, head, status, code, certificate=None):
    """It answers HEAD with one status, and GET with another and an error's code."""

    class Answering(BaseHTTPRequestHandler):
        def do_HEAD(self, status=head, body=b"1234567"):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()

        def do_GET(self):
            body = f"<Error><Code>{code}</Code><Token-0>test-token</Token-0></Error>".encode()
            self.do_HEAD(status, body)
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Answering) as running:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            running.socket = context.wrap_socket(running.socket, server_side=True)
        threading.Thread(target=running.serve_forever, daemon=True).start()
        scheme = "https" if certificate else "http"
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"{scheme}://127.0.0.1:{running.server_port}")
        try:
            yield
        finally:
            running.shutdown()


PRIVATE = "https://bucket.vpce-1a2b3c4d-5e6f.s3.us-west-2.vpce.amazonaws.com"


@pytest.mark.parametrize(
    ("setting", "endpoint"),
    [
        ("", None),
        (f"endpoint_url = {PRIVATE}", PRIVATE),
        ("use_fips_endpoint = true", "https://site.s3-fips.us-west-2.amazonaws.com"),
        ("use_dualstack_endpoint = true", "https://s3.dualstack.us-west-2.amazonaws.com"),
    ],
)
def test_the_endpoint_is_the_one_that_aws_tools_would_use(config, setting, endpoint):
    config.write_text(f"[default]\nregion = us-west-2\n{setting}\n")
    found = module._client("site").config
    assert found.get("endpoint") == endpoint
    assert (found.get("virtual_hosted_style_request") == "true") == ("fips" in setting)


def test_a_ca_bundle_is_trusted(monkeypatch, tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    pem = serialization.Encoding.PEM
    public = builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "server.pem").write_bytes(private + public)
    with server(monkeypatch, 200, 200, "", tmp_path / "server.pem"):
        with pytest.raises(StorageError, match="certificate is not trusted; see AWS_CA_BUNDLE"):
            locate("s3://site/a").stat()
        forget_clients()
        monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "bundle.pem"))
        with pytest.raises(StorageError, match=r"bundle\.pem cannot be read"):
            locate("s3://site/a").stat()
        (tmp_path / "bundle.pem").write_bytes(public)
        assert locate("s3://site/a").stat().size == 7


def test_an_object_in_cold_storage_fails_alone(monkeypatch):
    with server(monkeypatch, 200, 403, "InvalidObjectState"):
        [recording] = index("s3://site/a.mp4")
        with pytest.raises(StorageError, match=r"a\.mp4: it is in cold storage") as raised:
            locate("s3://site/a.mp4").read_bytes()
    assert (recording.state, "cold storage" in recording.reason) == ("failed", True)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("ExpiredToken", "session token has expired"),
        ("InvalidRequest", r"400 .*\(InvalidRequest\)"),
    ],
)
def test_a_bad_request_is_named_by_its_cause(monkeypatch, code, cause):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "test-token")
    with server(monkeypatch, 400, 400, code):
        for request in locate("s3://site/a").stat, locate("s3://site/a").read_bytes:
            with pytest.raises(StorageError, match=cause) as raised:
                request()
            assert "test-token" not in str(raised.value)
