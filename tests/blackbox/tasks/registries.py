"""Fills a folder with package registries that any static web server can serve: registries.py FOLDER

npm and Python get a few real packages. Every registry also gets `greet`, which ships the files that
would be secrets or protected settings if they were the project's own.
"""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

URL = "http://127.0.0.1:8700"
REAL_NPM = ["is-odd@3.0.1", "is-number@6.0.0", "semver@7.6.3"]
REAL_PYTHON = ["setuptools==80.9.0", "six==1.17.0", "certifi==2025.8.3"]
AWKWARD = {".env": "SHIPPED=yes\n", ".vscode/settings.json": "{}\n", ".envrc": "true\n", "test.key": "sample\n"}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mtime = len(text), 1_700_000_000
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def below(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def npm(root):
    manifest = {
        "name": "greet",
        "version": "1.0.0",
        "bin": {"greet": "cli.js"},
        "scripts": {"postinstall": "echo built >built.txt"},
        "dependencies": {"is-odd": "3.0.1"},
    }
    files = {
        "package.json": json.dumps(manifest),
        "index.js": "module.exports = (n) => `hello ${require('is-odd')(n) ? 'odd' : 'even'}`\n",
        "cli.js": "#!/usr/bin/env node\nconsole.log(require('./')(3))\n",
    }
    put(root / "files/greet-1.0.0.tgz", tarball("package", files | AWKWARD))
    subprocess.run(["npm", "pack", "--silent", *REAL_NPM], cwd=root / "files", check=True, stdout=subprocess.DEVNULL)
    for path in (root / "files").iterdir():
        with tarfile.open(path) as archive:
            manifest = json.load(archive.extractfile("package/package.json"))
        name, version = manifest["name"], manifest["version"]
        manifest["dist"] = {"tarball": f"{URL}/npm/files/{path.name}", "shasum": digest("sha1", path)}
        put(root / name, json.dumps({"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}))


def python(root):
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\nRequires-Dist: six\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
    }
    code = {"__init__.py": "import six\n\ndef main():\n    print('hello', six.PY3)\n"}
    files = below("greet", code | AWKWARD) | below("greet-1.0.dist-info", about)
    record = "greet-1.0.dist-info/RECORD"
    files[record] = "".join(f"{name},,\n" for name in [*files, record])
    put(root / "greet/greet-1.0-py3-none-any.whl", zipped(files))
    for wanted in REAL_PYTHON:
        folder = root / wanted.partition("=")[0]
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:", "--no-deps"]
        subprocess.run([*pip, "--dest", folder, wanted], check=True)


def cargo(root):
    files = {
        "Cargo.toml": '[package]\nname = "greet"\nversion = "1.0.0"\nedition = "2021"\n',
        "build.rs": 'fn main() { println!("cargo:rustc-env=WORD=hello"); }\n',
        "src/lib.rs": 'pub const WORD: &str = env!("WORD");\n',
    }
    crate = root / "files/greet/1.0.0/download"
    put(crate, tarball("greet-1.0.0", files | AWKWARD))
    put(root / "config.json", json.dumps({"dl": f"{URL}/cargo/files"}))
    entry = {"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": digest("sha256", crate)}
    put(root / "gr/ee/greet", json.dumps(entry))


def go(root):
    files = {"go.mod": "module example.com/greet\n", "greet.go": 'package greet\n\nconst Word = "hello"\n'}
    versions = root / "example.com/greet/@v"
    put(versions / "list", "v1.0.0\n")
    put(versions / "v1.0.0.info", json.dumps({"Version": "v1.0.0"}))
    put(versions / "v1.0.0.mod", files["go.mod"])
    put(versions / "v1.0.0.zip", zipped(below("example.com/greet@v1.0.0", files | AWKWARD)))


def maven(root):
    root.symlink_to("/usr/share/maven-repo")


def digest(algorithm, path):
    return hashlib.new(algorithm, path.read_bytes()).hexdigest()


if __name__ == "__main__":
    for registry in [npm, python, cargo, go, maven]:
        registry(Path(sys.argv[1]) / registry.__name__)
