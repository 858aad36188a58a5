"""Compares aixgate with running natively, and with its peers. Start it with scripts/bench."""

import argparse
import functools
import os
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import fixtures
import runners
import servers
from measure import Figures, Trial, compare, output, session, whole
from runners import NATIVE, Runner

HERE = Path(__file__).parent
WORK = Path.home() / "work"

GIT = "timed 'first git status' 'git status'; for _ in {1..5}; do timed 'git status again' 'git status'; done"
RG = "timed 'first rg' 'rg -c value_12345'; for _ in {1..5}; do timed 'rg again' 'rg -c value_12345'; done"
FILES = "timed 'untar 4,000 files' 'tar -xf files.tar'; timed 'rm -r of them' 'rm -r unpacked'"
PROGRAMS = """timed 'compile C' 'cc -O2 -o program unit*.c -lm'
timed '300 spawns' 'for _ in {1..300}; do /bin/true; done'"""
CARGO = "cd crate; rm -rf target; timed 'cargo build' 'cargo build --quiet --offline -p aixgate-ledger'"
NPM = "rm -rf node_modules; timed 'npm install' 'npm ci --offline --no-audit --ignore-scripts --cache .npm'"
LATENCY = """/usr/bin/python3 -c '
import glob, time
for row in "first", "again":
    took = []
    for name in glob.glob("part[0-4]/*/*"):
        start = time.perf_counter_ns()
        with open(name, "rb", buffering=0) as file:
            file.read()
        took.append(time.perf_counter_ns() - start)
    print(f"open and read {row}, p95 in µs={sorted(took)[len(took) * 95 // 100]}")'"""


@functools.cache
def repository_of(files: int) -> Path:
    return fixtures.repository(WORK / f"repository{files}", files)


def repository() -> Path:
    return repository_of(20_000)


@functools.cache
def workshop() -> Path:
    return fixtures.workshop(WORK / "workshop", HERE / "crate")


def backends() -> dict[str, Runner]:
    return {name: runners.aixgate("--backend", name) for name in ("view", "broker")}


def everyone() -> dict[str, Runner]:
    return {
        NATIVE: [],
        "bare FUSE": runners.BARE_FUSE,
        **backends(),
        **runners.peers(),
    }


def daily_work() -> list[Trial]:
    in_repository = [session(repository(), script) for script in (GIT, RG, LATENCY)]
    in_workshop = [session(workshop(), script) for script in (FILES, PROGRAMS)]
    return [
        *in_repository,
        *in_workshop,
        session(WORK / "npm", NPM),
        whole("start-up", repository(), ["true"], times=5),
    ]


def workloads(rounds: int) -> None:
    compare(everyone(), daily_work(), rounds)


def long_jobs(rounds: int) -> None:
    """Without the peers, which would each need a policy of their own for this."""
    compare({NATIVE: [], "aixgate": runners.aixgate()}, [session(workshop(), CARGO)], min(rounds, 3))


def agent(rounds: int) -> None:
    """Real Claude Code with a scripted model."""
    if not shutil.which("claude"):
        print("\nClaude Code was not run: scripts/tools/agents installs it")
        return
    script = fixtures.claude_script(Path.home() / "model", repository())
    model = ["/usr/bin/python3", str(HERE / "model.py"), str(script), "8765"]
    claude = ["claude", "-p", "Do as the script says.", "--dangerously-skip-permissions"]

    def scripted(runner: Runner) -> Figures:
        (script / "heard").write_text("")
        yield from whole("a Claude Code session", repository(), claude, around=model)(runner)
        heard = (script / "heard").read_text()
        assert "8 notes4.md" in heard and '"is_error":true' not in heard, "a step failed"

    compare({NATIVE: [], "bare FUSE": runners.BARE_FUSE, **backends()}, [scripted], rounds)


def system_calls(_rounds: int) -> None:
    """The supervisor's own for each file, less those of what comes before."""

    def count(runner: Runner, folder: Path, script: str) -> Counter[str]:
        fixtures.shell(folder, "rm -rf unpacked")
        log = Path.home() / "calls"
        trace = ["strace", "-f", "-b", "execve", "--summary-only", "--summary-columns=name,calls", "-o", str(log)]
        output([*trace, *runner, "bash", "-c", script], folder)
        rows = (line.split() for line in log.read_text().splitlines())
        return Counter({name: int(calls) for name, calls in rows if calls.isdigit() and name != "total"})

    search = "rg -c value_12345 || true"
    print("\n| | Backend | System calls | Of those |\n|---|---|---|---|")
    for row, folder, files, before, step in [
        ("untar", workshop(), 4000, "true", "tar -xf files.tar"),
        ("rm -r", workshop(), 4000, "tar -xf files.tar", "rm -r unpacked"),
        ("rg again", repository_of(4000), 4000, search, search),
    ]:
        for backend, runner in backends().items():
            calls = count(runner, folder, f"{before}; {step}") - count(runner, folder, before)
            kinds = ", ".join(f"{name} {it / files:.1f}" for name, it in calls.most_common() if it / files >= 0.3)
            print(f"| {row} | {backend} | {calls.total() / files:.1f} | {kinds} |", flush=True)
    fixtures.shell(workshop(), "rm -rf unpacked")


def many_rules(rounds: int) -> None:
    compare(
        {"aixgate": runners.aixgate(), "with 1,000 more rules": runners.with_many_rules(1000)}, daily_work(), rounds
    )


def download(rounds: int) -> None:
    servers.start(8080)
    ways = {"HTTP": "", "CONNECT": "--proxytunnel", "SOCKS5": '--proxy "$ALL_PROXY"'}
    lines = (f"timed 'download 1 GiB by {way}' 'curl -sSf {flags} 127.0.0.1:8080'" for way, flags in ways.items())
    limited = runners.with_policy("limited", network={"allow": ["127.0.0.1:8080"]})
    compare({NATIVE: [], "aixgate": limited}, [session(workshop(), "\n".join(lines))], rounds)


def credentials(rounds: int) -> None:
    """Over TLS, which the proxy opens."""
    certificate = servers.start_with_tls(8443, Path.home())
    os.environ.update(TOKEN="a-token-for-the-benchmark", CURL_CA_BUNDLE=str(certificate))
    entry = {"name": "api", "from": {"env": "TOKEN"}, "env": "TOKEN", "hosts": ["127.0.0.1:8443"]}
    script = """ask() { curl -sSf -H "Authorization: Bearer $TOKEN" "https://127.0.0.1:8443/$1"; }
timed 'download 1 GiB' 'ask'
for _ in {1..20}; do timed 'a small request, with its handshake' 'ask small'; done"""
    compare({NATIVE: [], "aixgate": runners.with_policy("api", credentials=[entry])}, [session(WORK, script)], rounds)


def fleet(_rounds: int) -> None:
    """500 machines ship to a webhook, and what it received is checked."""
    export, keys = Path.home() / "export.jsonl", Path.home() / "enrolled"
    servers.start(8081, export)
    keys.mkdir()
    events = int(os.environ.get("FLEET_MESSAGES") or 10_000_000) // 500
    look = f"for ((n = 0; n < {events}; n++)); do [ -e $n ]; done; true"
    for number in range(500):
        config = Path.home() / f"machine{number}"
        config.mkdir(0o700)
        (config / "config.yaml").write_text("destinations: [{name: soc, type: webhook, url: 'http://127.0.0.1:8081'}]")
        machine = ["env", f"AIXGATE_CONFIG_DIR={config}"]
        output([*machine, *runners.aixgate(), "bash", "-c", look], WORK)
        output([*machine, "aixgate", "audit", "ship"], WORK)
        (keys / f"{number}.pub").write_text(output([*machine, "aixgate", "audit", "key"], WORK))
    start = time.perf_counter()
    with subprocess.Popen(["aixgate", "audit", "fleet", "--keys", keys, export], stdout=subprocess.PIPE) as check:
        assert check.stdout
        verdict = check.stdout.read().decode().splitlines()[-1]
        peak = os.wait4(check.pid, 0)[2].ru_maxrss * 1024
    took = time.perf_counter() - start
    with export.open("rb") as lines:
        print(f"\n{sum(1 for _ in lines):,} messages in {took:.0f} s and {peak / 1e6:.0f} MB. {verdict}")


def growth(rounds: int) -> None:
    """Each column is aixgate, and what differs is where it runs."""

    def among(files: int) -> Runner:
        return ["env", f"--chdir={repository_of(files)}", *runners.aixgate()]

    def walk(runner: Runner) -> Figures:
        return [
            row
            for command in ("git status", "rg -c value_12345")
            for row in whole(command, WORK, command.split())(runner)
        ]

    compare({"20,000 files": among(20_000), "200,000 files": among(200_000)}, [walk], min(rounds, 3))

    def after(sessions: int, folder: Path) -> Runner:
        runner = ["env", f"--chdir={folder}", f"AIXGATE_CONFIG_DIR={Path.home()}/after{sessions}", *runners.aixgate()]
        for _ in range(sessions):
            output([*runner, "true"], WORK)
        return runner

    (WORK / "empty").mkdir()
    starts = {
        "an empty folder, 5 sessions": after(5, WORK / "empty"),
        "300,000 files": after(5, fixtures.tree(WORK / "crowded", 300_000)),
        "5,000 sessions": after(5000, WORK / "empty"),
    }
    compare(starts, [whole("start-up", WORK, ["true"], times=5)], rounds)


def kept_contents(rounds: int) -> None:
    """What keeping contents costs, against the same build with the store off, and how fast undo is."""

    def remove_older(runner: Runner) -> Figures:
        fixtures.shell(workshop(), "tar -xf files.tar")
        return session(workshop(), "timed 'rm -r of 4,000 older files' 'rm -r unpacked'")(runner)

    trials = [session(workshop(), FILES), remove_older]
    trials += [
        whole(f"start-up among {files:,} files", repository_of(files), ["true"], times=5) for files in (20, 20_000)
    ]
    if (workshop() / "crate").exists():
        trials.append(session(workshop(), CARGO))
    trials.append(session(WORK / "npm", NPM))
    off = runners.with_policy("off", audit={"keep_contents": False})
    compare({"store off": off, "store on": runners.with_policy("on")}, trials, rounds)

    folder = fixtures.tree(WORK / "undone" / "tree", 10_000).parent

    def undo_removal(_runner: Runner) -> Figures:
        output([*runners.aixgate(), "rm", "-r", "tree"], folder)
        return whole("undo of rm -r of 10,000 files", folder, ["aixgate", "undo", "--yes"])([])

    compare({"aixgate": []}, [undo_removal], rounds)


def footprint(_rounds: int) -> None:
    """The supervisor's own, read from /proc once the command has done its work and waits."""
    million = WORK / "million"
    for part in range(10_000):
        (million / str(part)).mkdir(parents=True)
        for file in range(100):
            os.mknod(million / str(part) / f"file{file}.txt")
    print("\n| The supervisor | Peak memory, MB | CPU in 5 idle seconds, ms |\n|---|---|---|")
    for row, folder, work in [
        ("after git status and rg", repository(), "git status; rg -c value_12345"),
        ("after visiting a million files", million, "find . -size +1"),
    ]:
        command = [*runners.aixgate(), "bash", "-c", f"({work}) </dev/null >/dev/null; echo; read"]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as supervisor:
            assert supervisor.stdout and supervisor.stdout.readline()
            proc = Path(f"/proc/{supervisor.pid}")
            used = []
            for _ in range(2):
                time.sleep(5)
                used.append(sum(int(it.read_text().split()[0]) for it in proc.glob("task/*/schedstat")))
            peak = int((proc / "status").read_text().split("VmHWM:")[1].split()[0])
        print(f"| {row} | {peak * 1024 / 1e6:.0f} | {(used[1] - used[0]) / 1e6:.1f} |")


PARTS: dict[str, Callable[[int], None]] = {
    part.__name__.replace("_", "-"): part
    for part in (
        workloads,
        system_calls,
        long_jobs,
        agent,
        many_rules,
        download,
        credentials,
        fleet,
        growth,
        kept_contents,
        footprint,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Times are medians in milliseconds.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("parts", nargs="*", choices=[*PARTS, "all"], default="workloads")
    arguments = parser.parse_args()
    for name, part in PARTS.items():
        if name in arguments.parts or "all" in arguments.parts:
            part(arguments.rounds)
