"""A TCP relay on loopback that counts bytes, and can go away as a server would."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url, watch=lambda data: None):
        self._watch = watch
        target = urlsplit(url)
        self._target = target.hostname, target.port
        self._sockets = []
        self.sent = self.received = self.requests = 0
        self.cut_after = None
        """Break the connection once this many more bytes have come back."""
        self.port = 0
        self.start()
        self.url = f"{target.scheme}://127.0.0.1:{self.port}"

    def start(self):
        server = socket.create_server(("127.0.0.1", self.port))
        self.port = server.getsockname()[1]
        self._sockets.append(server)
        threading.Thread(target=self._accept, args=(server,), daemon=True).start()

    def close(self):
        """Refuse new connections and break the open ones."""
        while self._sockets:
            _break(self._sockets.pop())

    def _accept(self, server):
        with suppress(OSError):
            while True:
                near, _ = server.accept()
                far = socket.create_connection(self._target)
                for end in near, far:
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._sockets.append(end)
                for ends in (near, far, self._note_sent), (far, near, self._note_received):
                    threading.Thread(target=_pump, args=ends, daemon=True).start()

    def _note_sent(self, data):
        self._watch(data)
        self.sent += len(data)
        self.requests += data.count(b" HTTP/1.1\r\n")

    def _note_received(self, data):
        self.received += len(data)
        if self.cut_after is not None:
            self.cut_after -= len(data)
            if self.cut_after < 0:
                self.cut_after = None
                raise ConnectionError


def _pump(source, target, note):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            note(data)
            target.sendall(data)
    _break(source)
    _break(target)


def _break(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
