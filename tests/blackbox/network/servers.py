"""Serves a folder on every address of the test's own network, and runs a command meanwhile.

Usage: servers.py FOLDER COMMAND...  Whatever reaches a server is a line of FOLDER/heard.
"""

import functools
import os
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
CROWD = threading.Barrier(200)


def hear(line):
    with open(FOLDER / "heard", "ab", buffering=0) as heard:
        heard.write(f"{line}\n".encode())


class Files(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/crowd":
            CROWD.wait(170)
            self.path = "/page"
        if self.path == "/?headers":
            self.wfile.write(b"HTTP/1.0 200 OK\r\nConnection: X-Back\r\nX-Back: 1\r\n\r\n")
            return self.wfile.write(str(self.headers).encode())
        if self.path == "/urgent":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nbefore ")
            self.connection.send(b"!", socket.MSG_OOB)
            return self.wfile.write(b"after\n")
        if self.path == "/reset":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nthe start")
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return os.close(self.connection.detach())
        super().do_GET()

    def do_PUT(self):
        self.path += f"?{len(self.rfile.read(int(self.headers['Content-Length'])))}"
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        hear(f"web {self.headers['Host']} {self.path} {self.headers['Proxy-Authorization']}")


class Upstream(BaseHTTPRequestHandler):
    """A company's proxy, which answers for every host itself."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"from upstream\n")

    def do_CONNECT(self):
        # In one piece, as when the server speaks first.
        self.log_message()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nHTTP/1.0 200 OK\r\n\r\nthrough upstream\n")
        self.rfile.read1()

    def log_message(self, *_):
        hear(f"upstream {self.command} {self.path} {self.headers['Proxy-Authorization']}")


class Names(socketserver.BaseRequestHandler):
    """Knows no name."""

    def handle(self):
        query, server = self.request
        hear(f"udp {query}")
        server.sendto(query[:2] + b"\x81\x83" + query[4:], self.client_address)


def serve(server):
    threading.Thread(target=server.serve_forever, daemon=True).start()


ThreadingHTTPServer.request_queue_size = socket.SOMAXCONN
files = functools.partial(Files, directory=FOLDER / "www")
for port in (80, 8080):
    serve(ThreadingHTTPServer(("0.0.0.0", port), files))
secure = ThreadingHTTPServer(("0.0.0.0", 443), files)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("server.crt", FOLDER / "server.key")
secure.socket = tls.wrap_socket(secure.socket, server_side=True)
serve(secure)
serve(ThreadingHTTPServer(("10.9.9.9", 3128), Upstream))
serve(socketserver.UDPServer(("203.0.113.53", 53), Names))
sys.exit(subprocess.call(sys.argv[2:]))
