"""changes.py SEED COUNT: makes that many random changes below the working folder.

The same seed on the same tree makes the same changes. One that the kernel refuses is passed over.
"""

import contextlib
import ctypes
import os
import random
import shutil
import sys

chance = random.Random(int(sys.argv[1]))
NAMES = ["a", "b", "c", "d", "h", "i", "j", "k", "e f", 'g\n"é']
AT_FDCWD, RENAME_EXCHANGE = -100, 2


def paths():
    return sorted(os.path.join(top, name) for top, folders, files in os.walk(".") for name in folders + files)


def pick(test=os.path.lexists):
    return chance.choice([path for path in paths() if test(path)] or ["missing"])


def is_file(path):
    return os.path.isfile(path) and not os.path.islink(path)


def is_folder(path):
    return os.path.isdir(path) and not os.path.islink(path)


def new_path():
    folder = chance.choice([".", *filter(is_folder, paths())])
    return os.path.join(folder, chance.choice(NAMES))


def content():
    if chance.random() < 0.15:
        return chance.randbytes(chance.choice([0, 9, 300, 70_000]))
    lines = [
        chance.choice([b"one\n", b"two\n", b"three\r\n", b"\n", b"-- a\rb\n"]) for _ in range(chance.randrange(25))
    ]
    return b"".join(lines) + chance.choice([b"", b"end", b"%d\n" % chance.randrange(999)])


def write(path, mode):
    with open(path, mode) as file:
        file.write(content())


def save():
    draft, path = new_path(), pick(is_file)
    write(draft, "xb")
    os.rename(draft, path)


def exchange():
    ctypes.CDLL(None).renameat2(AT_FDCWD, os.fsencode(pick()), AT_FDCWD, os.fsencode(pick()), RENAME_EXCHANGE)


def rename_while_open():
    path = os.path.join(pick(is_folder), chance.choice(NAMES))
    with open(path, "xb", buffering=0) as file:
        file.write(content())
        os.rename(os.path.dirname(path), new_path())
        file.write(content())


CHANGES = [
    *[lambda: write(new_path(), "xb")] * 5,
    *[lambda: os.mkdir(new_path())] * 4,
    *[lambda: os.rename(pick(), new_path())] * 3,
    lambda: os.rename(pick(is_folder), new_path()),
    lambda: os.rename(pick(), pick()),
    lambda: write(pick(is_file), chance.choice(["wb", "ab", "r+b"])),
    lambda: os.truncate(pick(is_file), chance.randrange(40)),
    lambda: os.unlink(pick()),
    lambda: os.rmdir(pick(is_folder)),
    lambda: shutil.rmtree(pick(is_folder), ignore_errors=True) if chance.random() < 0.4 else None,
    lambda: os.symlink(chance.choice(["a", "../b", "nowhere"]), new_path()),
    lambda: os.link(pick(is_file), new_path()),
    lambda: os.mkfifo(new_path()) if chance.random() < 0.3 else None,
    lambda: os.chmod(pick(is_file), chance.choice([0o644, 0o600, 0o755, 0o444])),
    lambda: os.chmod(pick(is_folder), chance.choice([0o755, 0o700, 0o750, 0o555])),
    save,
    exchange,
    rename_while_open,
]

for _ in range(int(sys.argv[2])):
    with contextlib.suppress(OSError):
        chance.choice(CHANGES)()
