#!/usr/bin/env python3
"""Checks an aixgate bundle by docs/ledger-format.md, with none of aixgate's code.

Prints each session's state. Exits 0 intact, 1 tampered, 2 could not check.
It reads the whole bundle into memory.
"""

import argparse
import base64
import hashlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import zstandard
from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

MAGIC = b"aixgate bundle 1\n"
LIMIT = 32 << 20
ZEROS = bytes(32)
CREATED, OPENED, CLOSED, ABANDONED, PRUNED = range(1, 6)
HEADER, EVENT, SKIPPED = 1, 2, 5
REFUSALS = (2, 3)


class Tampered(Exception):
    """The bundle is not what was signed."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Tampered(otherwise)


class Input:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def more(self) -> bool:
        return self.at < len(self.data)

    def take(self, count: int) -> bytes:
        require(self.at + count <= len(self.data), "data is cut short")
        self.at += count
        return self.data[self.at - count : self.at]

    def varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = self.take(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise Tampered("a number is too long")

    def item(self) -> bytes:
        return self.take(self.varint())


class Fields:
    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, int] = {}
        self.items: dict[int, bytes] = {}
        rest = Input(data)
        while rest.more():
            number, is_item = divmod(rest.varint(), 2)
            if is_item:
                self.items[number] = rest.item()
            else:
                self.numbers[number] = rest.varint()


@dataclass
class Session:
    key: bytes
    state: str = "open"
    pin: tuple[int | bytes | None, ...] | None = None
    # What anchors saw: a number of records, and the hash of the last of them.
    marks: set[tuple[int, bytes]] = field(default_factory=set)


@dataclass
class Bundle:
    entries: list[bytes] = field(default_factory=list)
    tip: bytes = b""
    blocks: dict[bytes, list[tuple[bytes, bytes]]] = field(default_factory=dict)


def frames(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    rest = Input(data)
    while True:
        kind, length = rest.take(1), int.from_bytes(rest.take(4), "little")
        require(length <= LIMIT, "a frame is too long")
        if kind == b"Z":
            require(length == 0 and not rest.more(), "something follows the end")
            return
        yield kind, rest.take(length)


def parse(data: bytes) -> Bundle:
    bundle, blocks, stream = Bundle(), None, frames(data)
    for kind, content in stream:
        if kind == b"E" and not bundle.tip:
            bundle.entries.append(content)
        elif kind == b"T" and not bundle.tip:
            bundle.tip = content
        elif kind == b"S" and bundle.tip and content not in bundle.blocks:
            blocks = bundle.blocks[content] = []
        elif kind == b"H" and blocks is not None:
            following, body = next(stream, (b"", b""))
            require(following == b"B", "a head has no body")
            blocks.append((content, body))
        else:
            raise Tampered("a frame is out of place")
    return bundle


def is_signed(text: bytes, signature: bytes, key: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, text)
    except (InvalidSignature, ValueError):
        return False
    return True


def payload(message: bytes, key: bytes, kind: str) -> bytes:
    signed = f"aixgate {kind} 1\0".encode() + message[:-64]
    require(is_signed(signed, message[-64:], key), f"a {kind} has a wrong signature")
    return message[:-64]


def apply_entry(entry: Fields, sessions: dict[bytes, Session]) -> None:
    kind, name = entry.numbers.get(5), entry.items.get(6, b"")
    state = sessions[name].state if name in sessions else None
    if kind == OPENED:
        require(state is None, "a session is opened twice")
        sessions[name] = Session(entry.items.get(7, b""))
    elif kind in (CLOSED, ABANDONED):
        require(state == "open", "a session that is not open is ended")
        sessions[name].state = "sealed" if kind == CLOSED else "abandoned"
        if kind == CLOSED or 7 in entry.numbers:
            number = entry.numbers.get
            sessions[name].pin = (number(7), entry.items.get(8), number(9), number(10))
    elif kind == PRUNED:
        require(state in ("sealed", "abandoned"), "a session is pruned out of turn")
        sessions[name].state = "pruned"


def check_host(bundle: Bundle, key: bytes) -> dict[bytes, Session]:
    sessions: dict[bytes, Session] = {}
    previous = ZEROS
    require(bundle.entries, "the host chain is empty")
    for index, message in enumerate(bundle.entries):
        entry = Fields(payload(message, key, "host entry"))
        link = (entry.numbers.get(1), entry.items.get(2))
        require(link == (index, previous), f"host entry {index} is out of place")
        require((entry.numbers.get(5) == CREATED) == (index == 0), "a wrong start")
        if index == 0:
            require(entry.items.get(7) == key, "the ledger states another key")
            if entry.numbers.get(6) != 1:
                raise ValueError("the ledger has a later format version")
        apply_entry(entry, sessions)
        key, previous = entry.items.get(4, b""), blake3(message).digest()
    require(payload(bundle.tip, key, "host tip") == previous, "the host chain was cut")
    return sessions


def key_name(key: bytes) -> str:
    return f"aixgate/{blake3(key).hexdigest()[:16]}"


def notes(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """The lines and the signature lines of each note in a file."""
    rest = "".join(line.strip() + "\n" for line in text.splitlines() if line.strip())
    while True:
        note = re.match(r"(aixgate/.*\n[1-9][0-9]*\n(?:[^—].*\n)+)((?:— .*\n)+)", rest)
        if not note:
            raise ValueError("an anchor is not what `aixgate audit head` prints")
        yield note[1].splitlines(), note[2].splitlines()
        rest = rest[note.end() :]
        if not rest:
            return


def check_anchor(lines: list[str], signatures: list[str], bundle: Bundle, sessions: dict[bytes, Session]) -> None:
    created = Fields(bundle.entries[0][:-64]).items
    require(lines[0] == key_name(created[7]), "the anchor is of another ledger")
    note_key, text = created.get(8, b""), "".join(line + "\n" for line in lines).encode()
    name = key_name(note_key)
    key_id = hashlib.sha256(name.encode() + b"\n\x01" + note_key).digest()[:4]
    ours = [base64.b64decode(line.split()[-1]) for line in signatures if line.startswith(f"— {name} ")]
    if not any(data[:4] == key_id and is_signed(text, data[4:], note_key) for data in ours):
        raise ValueError("an anchor's signature is wrong")
    count = int(lines[1])
    require(count <= len(bundle.entries), "the host chain was rolled back")
    require(blake3(bundle.entries[count - 1]).digest() == base64.b64decode(lines[2]), "the host chain was forked")
    by_id = {ulid(name): session for name, session in sessions.items()}
    for words in map(str.split, lines[3:]):
        if words[0] == "session" and words[1] in by_id:
            by_id[words[1]].marks.add((int(words[2]), base64.b64decode(words[3])))


def records_of(head: Fields, body: bytes) -> list[bytes]:
    size = head.numbers.get(6, 0)
    require(blake3(body).digest() == head.items.get(5), "a body was changed")
    require(size <= LIMIT, "a block is too large")
    try:
        rest = Input(zstandard.ZstdDecompressor().stream_reader(body).read(size + 1))
    except zstandard.ZstdError:
        raise Tampered("a body cannot be decompressed") from None
    require(0 < len(rest.data) == size, "a body has the wrong length")
    records = []
    while rest.more():
        records.append(rest.item())
    return records


def tally(records: list[bytes]) -> list[int]:
    """Fields 7 to 12 of a head."""
    rows = [[f.numbers.get(n, 0) for n in (1, 2, 3)] for f in map(Fields, records)]
    return [
        len(rows),
        sum(kind == EVENT for _, kind, _ in rows),
        sum(kind == EVENT and decision in REFUSALS for _, kind, decision in rows),
        sum(count for _, kind, count in rows if kind == SKIPPED),
        min(time for time, _, _ in rows),
        max(time for time, _, _ in rows),
    ]


def check_blocks(name: bytes, session: Session, bundle: Bundle) -> None:
    seq, last, times = 0, ZEROS, []
    for frame, body in bundle.blocks[name]:
        head = Fields(payload(frame[8:], session.key, "block head"))
        label = int.from_bytes(frame[:8], "little")
        place = (label, head.items.get(1), head.numbers.get(2), head.items.get(3))
        require(place == (seq, name, seq, last), f"the block at {seq} is out of place")
        records = records_of(head, body)
        require(seq or Fields(records[0]).numbers.get(2) == HEADER, "no header")
        for record in records:
            last = blake3(last + name + seq.to_bytes(8, "little") + record).digest()
            seq += 1
            session.marks.discard((seq, last))
        counted = tally(records)
        stated = [head.numbers.get(n) for n in range(7, 13)]
        require((last, counted) == (head.items.get(4), stated), "a head is untrue")
        times += counted[-2:]
    require(seq, "no header")
    found = (seq, last, min(times), max(times))
    require(session.pin in (None, found), "the session does not end as recorded")
    require(not session.marks, "the session lacks records that an anchor saw")


def ulid(name: bytes) -> str:
    number, digits = int.from_bytes(name, "big"), "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
    return "".join(digits[number >> shift & 31] for shift in range(125, -1, -5))


def check(data: bytes, key: bytes, anchors: list[str]) -> dict[bytes, str]:
    """The state of each session in the host chain or the bundle."""
    if not data.startswith(MAGIC):
        raise ValueError("not a bundle")
    bundle = parse(data[len(MAGIC) :])
    sessions = check_host(bundle, key)
    for text in anchors:
        for lines, signatures in notes(text):
            check_anchor(lines, signatures, bundle, sessions)
    states = dict.fromkeys(sessions, "omitted")
    for name in bundle.blocks:
        try:
            require(name in sessions, "the host chain does not name it")
            states[name] = sessions[name].state
            if states[name] != "pruned":
                check_blocks(name, sessions[name], bundle)
        except Tampered as reason:
            print(f"{ulid(name)}: {reason}", file=sys.stderr)
            states[name] = "tampered"
    return states


def read_key(path: Path) -> bytes:
    parts = path.read_text(encoding="utf-8-sig").strip().split("+", 2)
    data = base64.b64decode(parts[-1], validate=True)
    if len(data) != 33 or parts[0] != key_name(data[1:]):
        raise ValueError(f"{path} is not what `aixgate audit key` prints")
    return data[1:]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--key", type=Path, required=True, help="the enrolled key")
    parser.add_argument("--anchor", type=Path, action="append", default=[], help="heads that were kept elsewhere")
    parser.add_argument("bundle", type=Path)
    args = parser.parse_args()
    try:
        anchors = [path.read_text(encoding="utf-8-sig") for path in args.anchor]
        states = check(args.bundle.read_bytes(), read_key(args.key), anchors)
    except Tampered as reason:
        print(f"tampered: {reason}", file=sys.stderr)
        return 1
    except (OSError, ValueError) as reason:
        print(f"cannot check: {reason}", file=sys.stderr)
        return 2
    for name, state in states.items():
        print(ulid(name), state)
    return 1 if "tampered" in states.values() else 2 if "pruned" in states.values() else 0


if __name__ == "__main__":
    sys.exit(main())
