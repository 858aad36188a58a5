"""The ways to run a command: natively, under aixgate, and under each peer that is installed."""

import json
import os
import shutil
from pathlib import Path

# What goes before the command.
Runner = list[str]

NATIVE = "native"
BARE_FUSE = ["unshare", "--map-current-user", "--keep-caps", "--mount", "bare_fuse"]
SYSTEM = ("/usr/", "/bin", "/sbin")


def aixgate(*flags: str) -> Runner:
    return ["aixgate", "run", "--quiet", *flags, "--"]


def with_policy(name: str, **sections: object) -> Runner:
    policy = Path.home() / f"{name}.yaml"
    policy.write_text(json.dumps({"profile": name, "extends": "auto", **sections}))
    return aixgate("--policy", str(policy))


def with_many_rules(count: int) -> Runner:
    """Equal numbers of floating, anchored, suffix and infix rules, none of which matches."""
    shapes = ["**/secret-{}", "${{PROJECT}}/private-{}/**", "**/*.key{}", "**/vault-{}/*-old.*"]
    rules = [shapes[number % len(shapes)].format(number) for number in range(count)]
    return with_policy("many", filesystem={"deny": rules[::2], "protect": rules[1::2]})


def peers() -> dict[str, Runner]:
    """Each is given the home folder to write, and the programs on PATH to read."""
    home, scratch = str(Path.home()), os.environ["TMPDIR"]
    tools = [str(Path(folder).parent) for folder in os.environ["PATH"].split(":") if not folder.startswith(SYSTEM)]
    settings = Path.home() / "srt.json"
    filesystem = {"denyRead": [], "allowWrite": [home, scratch, "/tmp"], "denyWrite": []}
    settings.write_text(json.dumps({"filesystem": filesystem, "network": {"allowedDomains": [], "deniedDomains": []}}))
    mounts = ["--ro-bind", "/", "/", "--bind", home, home, "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
    # nono refuses a grant that covers its own state.
    readable = [folder for folder in tools if os.path.isdir(folder) and not Path.home().is_relative_to(folder)]
    reads = [word for folder in ["/usr", *readable] for word in ("--read", folder)]
    reads += ["--read-file", f"{home}/.gitconfig"]
    # The kinds of access that aixgate decides too.
    checks = "lpath,stat,rpath,wpath,cpath,spath,tpath,fattr,exec"
    known = {
        "bwrap": [*mounts, "--bind", scratch, scratch, "--unshare-pid"],
        "srt": ["--settings", str(settings), "--"],
        "nono": ["run", "--silent", "--allow", f"{home}/work", "--allow", scratch, *reads, "--"],
        "syd": ["-plib", "-mtrace/allow_unsafe_exec_nopie:1", f"-msandbox/{checks}:on", f"-mallow/{checks}+/***", "--"],
    }
    return {name: [name, *flags] for name, flags in known.items() if shutil.which(name)}
