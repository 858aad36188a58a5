"""Runs each line of input, a JSON string of Python, and answers with one line. See repl.rs."""

import ast
import errno
import json
import os
import subprocess
import sys


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text, mode="w"):
    with open(path, mode) as file:
        file.write(text)


def sh(script):
    done = subprocess.run(["bash", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return (done.stdout + done.stderr).strip()


def run(code, names):
    block = ast.parse(code)
    last = block.body.pop().value if isinstance(block.body[-1], ast.Expr) else ast.Constant(None)
    exec(compile(block, "<test>", "exec"), names)
    return eval(ast.unparse(last), names)


names = {"os": os, "read": read, "write": write, "sh": sh}
exec("import ctypes, fcntl, mmap, select, signal, socket, sqlite3, stat, struct, subprocess, threading, time", names)
for line in sys.stdin:
    try:
        answer = run(json.loads(line), names)
    except OSError as error:
        answer = errno.errorcode.get(error.errno, error)
    print(json.dumps(str(answer)), flush=True)
