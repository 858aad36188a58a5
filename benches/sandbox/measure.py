"""Running things in turn under each runner, and printing medians with their ratios."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from runners import Runner

# Rows, each with a figure.
Figures = Iterable[tuple[str, float]]
Trial = Callable[[Runner], Figures]

TIMER = """set -e
timed() { local from=$EPOCHREALTIME; eval "$2" >/dev/null; echo "$1=$(( ${EPOCHREALTIME/./} - ${from/./} ))"; }
"""


def output(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    return done.stdout


def session(folder: Path, script: str) -> Trial:
    """One sandbox, in which each `timed ROW COMMAND` gives a figure in milliseconds."""

    def trial(runner: Runner) -> Figures:
        file = folder / ".git/workload.sh" if (folder / ".git").exists() else folder / "workload.sh"
        file.write_text(TIMER + script)
        rows = (line.split("=") for line in output([*runner, "bash", str(file)], folder).splitlines())
        return [(row, float(micros) / 1000) for row, micros in rows]

    return trial


def whole(row: str, folder: Path, command: list[str], around: Iterable[str] = (), times: int = 1) -> Trial:
    """The time of a command, with that of its sandbox's start and end."""

    def trial(runner: Runner) -> Figures:
        for _ in range(times):
            start = time.perf_counter()
            output([*around, *runner, *command], folder)
            yield row, (time.perf_counter() - start) * 1000

    return trial


def compare(runners: dict[str, Runner], trials: list[Trial], rounds: int) -> None:
    """Prints a table whose ratios are to its first column. One more round, the first, only warms up."""
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        names, rows = list(runners), set[str]()
        for counts in [False, *[True] * rounds]:
            names = names[1:] + names[:1]
            for name in list(names):
                try:
                    for row, figure in trial(runners[name]):
                        rows.add(row)
                        samples[row][name] += [figure] * counts
                except subprocess.CalledProcessError as failure:
                    print(f"{name} failed: {failure.stderr.strip()[-300:]}", file=sys.stderr)
                    names.remove(name)
                    for row in rows:
                        samples[row][name].clear()
    print(f"\n| | {' | '.join(runners)} |\n|---{'|---' * len(runners)}|")
    for row, by_runner in samples.items():
        base, *others = (statistics.median(by_runner[name]) if by_runner[name] else None for name in runners)
        cells = [f"{it / base:.2f} ({short(it)})" if it is not None and base else short(it) for it in others]
        print(f"| {row} | {' | '.join([short(base), *cells])} |", flush=True)


def short(figure: float | None) -> str:
    return "failed" if figure is None else f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
