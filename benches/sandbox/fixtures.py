"""The trees that the workloads run in. They are the same in every run."""

import json
import random
import subprocess
from pathlib import Path

FILES_IN_A_FOLDER = 20


def tree(top: Path, files: int) -> Path:
    """Small files, two folders deep."""
    chance = random.Random(files)
    for number in range(files):
        index = number // FILES_IN_A_FOLDER
        folder = top / f"part{index // 30}" / f"module{index}"
        if number % FILES_IN_A_FOLDER == 0:
            folder.mkdir(parents=True)
        lines = (f"let value_{chance.getrandbits(32)} = {line};\n" for line in range(chance.randrange(10, 80)))
        (folder / f"file{number}.txt").write_text("".join(lines))
    return top


def shell(folder: Path, script: str) -> None:
    subprocess.run(["bash", "-ec", script], cwd=folder, check=True)


def repository(top: Path, files: int) -> Path:
    # git reads a file again at every look if it is as new as the index.
    shell(tree(top, files), "sleep 1; git init -q; git add .; git -c gc.auto=0 commit -qm all; git status >/dev/null")
    return top


def workshop(top: Path, source: Path) -> Path:
    """An archive of 4,000 files, a C program, and this repository's ledger crate with its dependencies."""
    tree(top / "unpacked", 4000)
    shell(top, "tar -cf files.tar unpacked; rm -r unpacked")
    headers = "".join(f"#include <{name}.h>\n" for name in ("stdio", "stdlib", "string", "math", "pthread"))
    for number in range(20):
        body = "".join(
            f'double f{number}_{n}(double x) {{ return sin(x * {n}) + strlen(getenv("A")); }}\n' for n in range(60)
        )
        (top / f"unit{number}.c").write_text(headers + body + ("int main(void) {}\n" if number == 0 else ""))
    if source.exists():
        shell(top, f"cp -r '{source}' crate")
    return top


def claude_script(folder: Path, project: Path) -> Path:
    """For tests/blackbox/agents/model.py: a search, some reads and edits, and commands."""
    steps: list[tuple[str, dict[str, str]]] = [("Bash", {"command": "git status --short; rg -l value_123456"})]
    for number in range(5):
        steps += [
            ("Read", {"file_path": str(project / f"part0/module0/file{number}.txt")}),
            ("Write", {"file_path": str(project / f"notes{number}.md"), "content": "A note.\n"}),
            ("Bash", {"command": f"git status --short; wc notes{number}.md; rm notes{number}.md"}),
        ]
    turns = [{"tool": tool, "input": arguments} for tool, arguments in steps]
    folder.mkdir()
    (folder / "script.json").write_text(json.dumps({"turns": turns, "cue": '"name":"Bash"', "farewell": "DONE"}))
    return folder
