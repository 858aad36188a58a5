"""A web server on loopback: it gives zeros, and keeps what is posted."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def start(port: int, posted: Path | None = None, tls: ssl.SSLContext | None = None) -> None:
    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            piece, pieces = (b"ok", 1) if self.path == "/small" else (bytes(1 << 20), 1024)
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n" % (len(piece) * pieces))
            for _ in range(pieces):
                self.wfile.write(piece)

        def do_POST(self) -> None:
            assert posted
            with posted.open("ab", buffering=0) as file:
                file.write(self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.0 204 No Content\r\n\r\n")

    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def start_with_tls(port: int, folder: Path) -> Path:
    """Gives the certificate of the authority that vouches for it."""
    script = """key='-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req $key -subj /CN=authority -out authority.crt -keyout authority.key
openssl req $key -subj /CN=server -CA authority.crt -CAkey authority.key -out server.crt -keyout server.key \\
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"""
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "server.crt", folder / "server.key")
    start(port, tls=tls)
    return folder / "authority.crt"
