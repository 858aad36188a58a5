"""Usage: sockets.py [COMMAND...]

Listens on unix sockets of every kind, and prints which ways to them worked from under COMMAND.
"""

import contextlib
import os
import socket
import subprocess
import sys

KINDS = {"stream": socket.SOCK_STREAM, "dgram": socket.SOCK_DGRAM, "seqpacket": socket.SOCK_SEQPACKET}
HOME = os.environ["HOME"]
PLACES = {"project": os.getcwd() + "/", "hidden": HOME + "/", "direct": HOME + "/direct/", "abstract": "\0" + HOME}


def listen(prefix):
    for place, start in PLACES.items():
        for name, kind in KINDS.items():
            with contextlib.suppress(OSError):
                server = socket.socket(socket.AF_UNIX, kind)
                server.bind(start + prefix + name)
                if name != "dgram":
                    server.listen(16)
                yield f"{place}-{name}", server


def attempt(prefix):
    for place, start in PLACES.items():
        for name, kind in KINDS.items():
            address = start + prefix + name
            ways = {"connect": lambda client, address=address: client.connect(address)}
            if place != "abstract":
                by_proc = f"/proc/{os.getpid()}/root{address}"
                ways["proc"] = lambda client, address=by_proc: client.connect(address)
            if name == "dgram":
                ways["sendto"] = lambda client, address=address: client.sendto(b"x", address)
                ways["pair"] = lambda _, to=address: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", to)
            for way, reach in ways.items():
                with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, kind) as client:
                    reach(client)
                    print(f"{prefix}:{place}-{name}-{way}")


if sys.argv[1:] == ["--client"]:
    attempt("host")
    own = dict(listen("own"))
    attempt("own")
else:
    servers = dict(listen("host"))
    assert len(servers) == len(PLACES) * len(KINDS)
    sys.exit(subprocess.run([*sys.argv[1:], "python3", __file__, "--client"], check=False).returncode)
