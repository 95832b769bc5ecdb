"""What keeps a cluster of our own from the machine's other users, who could run code on it.

Dask's traffic needs the run's key. The scheduler answers HTTP only below a secret path, and the
workers not at all.
"""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Any

import cloudpickle
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Scheduler, Security, Worker, WorkerPlugin
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import Application, ErrorHandler


def new_security() -> Security:
    """A key and a certificate, in memory. Dask's `Security.temporary` takes its time over RSA."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "bgdask")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))  # A node's clock may be behind.
        .not_valid_after(now + timedelta(days=365))
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    texts = {
        "cert": certificate.public_bytes(pem).decode(),
        "key": key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode(),
    }
    roles = "client", "scheduler", "worker"
    parts = {f"tls_{role}_{part}": text for role in roles for part, text in texts.items()}
    return Security(require_encryption=True, tls_ca_file=texts["cert"], **parts)


class PrivateScheduler(Scheduler):
    """The secret is in the path, because a browser would give a cookie to any port of the host."""

    def __init__(self, **options: Any) -> None:
        self.secret_path = f"/{secrets.token_hex(16)}"
        options.update(http_prefix=self.secret_path, dashboard_address="127.0.0.1:0")
        options.update(dashboard=False)  # It is built for its first visitor.
        super().__init__(**options)
        self.worker_plugins["stop-http"] = cloudpickle.dumps(_stop_http())

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        super().start_http_server(*arguments, **options)
        self.http_server.request_callback = _Below(self.secret_path, self.http_application)


class _Below(Router):
    def __init__(self, path: str, routes: Application) -> None:
        self._prefix, self._routes = f"{path}/".encode(), routes

    def find_handler(self, request: HTTPServerRequest, **_: Any) -> HTTPMessageDelegate:
        if secrets.compare_digest(request.path.encode()[: len(self._prefix)], self._prefix):
            return self._routes.find_handler(request)
        return self._routes.get_handler_delegate(request, ErrorHandler, {"status_code": 403})


def _stop_http() -> WorkerPlugin:
    """Dask has no setting for this. Until a worker has joined, its server has no routes."""

    class StopHttp(WorkerPlugin):  # Defined here, so that it travels as code.
        def setup(self, worker: Worker) -> None:
            worker.http_server.stop()

    return StopHttp()
