"""Servers that want a token, for as long as a command runs: server.py FOLDER COMMAND...

They listen on every address: with TLS on 443 and 8443, and without on 8080. A company's proxy is on
3128. FOLDER/token is the token of the moment, and each request is a line of FOLDER/heard.
"""

import base64
import gzip
import hashlib
import json
import os
import socket
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
sys.path.append(str(FOLDER))
CARRIERS = ("Authorization", "X-Api-Key", "X-Goog-Api-Key", "X-Vault-Token")


def hear(line):
    with open(FOLDER / "heard", "ab", buffering=0) as heard:
        heard.write(f"{line}\n".encode())


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.body = self.read_body()
        self.token = (FOLDER / "token").read_text().strip()
        self.given = next((self.headers[name] for name in CARRIERS if name in self.headers), "")
        scheme, _, shown = self.given.rpartition(" ")
        if scheme == "Basic":
            shown = base64.b64decode(shown).decode()
        hear(f"{self.command} {self.headers['Host']}{self.path} {shown}")
        self.route = self.path.partition("?")[0]
        if self.route == "/log":
            return self.reply((FOLDER / "heard").read_bytes())
        if self.token not in shown.split(":"):
            return self.reply(b"who are you?\n", 401, {"WWW-Authenticate": 'Basic realm="test"'})
        if ".git/" in self.route:
            return self.git()
        if self.route.startswith("/v1"):
            return self.model()
        file = FOLDER / "www" / self.route[1:]
        file = file / "index.html" if self.route.endswith("/") else file
        if file.is_file():
            return self.reply(file.read_bytes(), 200, {"Content-Type": "text/html"})
        getattr(self, f"serve_{self.route[1:]}", lambda: self.reply(b"welcome\n"))()

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = answer

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(pieces)

    def start(self, status, headers, reason=None):
        self.send_response(status, reason)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, status=200, headers=None):
        self.start(status, {"Content-Length": len(body), **(headers or {})})
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def stream(self, pieces, headers=None):
        self.start(200, {"Transfer-Encoding": "chunked", **(headers or {})})
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def git(self):
        variables = {
            "GIT_PROJECT_ROOT": str(FOLDER / "www"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tester",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": self.route,
            "QUERY_STRING": self.path.partition("?")[2],
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH": os.environ["PATH"],
        }
        output = subprocess.check_output(["git", "http-backend"], input=self.body, env=variables)
        head, _, body = output.partition(b"\r\n\r\n")
        self.reply(body, 200, dict(line.split(": ") for line in head.decode().splitlines()))

    def model(self):
        import model

        hear(self.body.decode())
        protocol = model.PROTOCOLS[self.route.replace(":", "/").rpartition("/")[2]]
        turn = model.next_turn(json.loads((FOLDER / "script.json").read_text()), self.body.decode())
        events = (event.encode() for event in protocol(turn, json.loads(self.body)))
        self.stream(events, {"Content-Type": "text/event-stream"})

    def serve_user(self):
        self.reply(b'{"login": "tester"}', 200, {"Content-Type": "application/json"})

    def serve_sum(self):
        self.reply(f"{hashlib.sha256(self.body).hexdigest()}  -\n".encode())

    def serve_echo(self):
        body = f"{self.given}\n".encode()
        self.start(200, {"Content-Length": len(body), "X-Echo": self.given, "Set-Cookie": "session=1"}, self.token)
        self.wfile.write(body)

    def serve_trickle(self):
        self.stream(time.sleep(0.002) or bytes([byte]) for byte in f"{self.given}\n".encode())

    def serve_gzip(self):
        self.reply(gzip.compress(f"{self.given}\n".encode() * 20_000), 200, {"Content-Encoding": "gzip"})

    def serve_brotli(self):
        self.reply(self.token[::-1].encode(), 200, {"Content-Encoding": "br"})

    def serve_socket(self):
        self.start(101, {"Upgrade": "websocket", "Connection": "Upgrade"})
        self.wfile.write(self.rfile.readline().strip() + f" {self.token}\n".encode())
        self.close_connection = True

    def serve_reflect(self):
        hear(f"{self.headers}{self.body.decode()}")
        self.reply(b"heard\n")

    def serve_events(self):
        def events():
            yield b"first\n"
            for _ in range(17_000):
                if Path("seen").exists():
                    yield b"second\n"
                    return
                time.sleep(0.01)

        self.stream(events())

    def serve_away(self):
        self.reply(b"", 307, {"Location": self.path.partition("?")[2]})

    def serve_unmeasured(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nto the end\n")
        self.close_connection = True

    def serve_short(self):
        self.start(200, {"Content-Length": 100})
        self.wfile.write(b"the start")
        self.close_connection = True

    def log_message(self, *_):
        """The standard error is the command's."""


class Upstream(BaseHTTPRequestHandler):
    """It finds every name on its own loopback."""

    def do_CONNECT(self):
        hear(f"upstream {self.path} {self.headers['Proxy-Authorization']}")
        server = socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2])))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=copy, args=(server, self.connection), daemon=True).start()
        copy(self.connection, server)


def copy(source, sink):
    try:
        while data := source.recv(65536):
            sink.sendall(data)
    except OSError:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client that refuses the certificate is no fault of the server's."""


tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(FOLDER / "server.crt", FOLDER / "server.key")
for port, handler in {443: Service, 8443: Service, 8080: Service, 3128: Upstream}.items():
    server = Server(("0.0.0.0", port), handler)
    if port % 1000 == 443:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call(sys.argv[2:]))
