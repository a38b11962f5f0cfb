"""Installs each package of a release as a user would, and verifies the example's fix with it.

Usage: installs.py DIST TOOLS

Each run has no network, and sees neither this checkout nor the user's home. A cold run has an empty
home. It needs bubblewrap and umoci, and qemu-user if DIST has a binary for another processor.
"""

import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 3
DIST, TOOLS = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()
CHECKOUT = Path(__file__).resolve().parents[2]
PROCESSOR = platform.machine()
FOLDER = tempfile.TemporaryDirectory()
WORK = Path(FOLDER.name)
ENV = {"PATH": os.environ["PATH"], "HOME": str(WORK / "installer")}
REVIEW = ["review", "--base=main", "--fix", "--no-model", "--format=json"]


def run(*command, cwd=WORK, **variables):
    done = subprocess.run(command, cwd=cwd, env=ENV | variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def new_folder():
    return Path(tempfile.mkdtemp(dir=WORK))


def only(pattern):
    [path] = DIST.glob(pattern)
    return path


def review(program, root, home):
    """Times a review of the example. Without a `root`, there is no system at all."""
    system = ["--bind", root, "/"] if root else []
    mounts = [*system, "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--bind", WORK, WORK]
    jail = ["bwrap", "--unshare-all", "--clearenv", "--setenv", "HOME", home, *mounts]
    started = time.perf_counter()
    command = [*jail, "--chdir", WORK / "shop", program, *REVIEW]
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    assert done.returncode == 1, done.stderr
    statuses = [fix["status"] for fix in json.loads(done.stdout)["fixes"]]
    assert "verified" in statuses, done.stdout
    return seconds, done.stderr


def measure(name, program, root=None):
    colds, warms = [], []
    for _ in range(RUNS):
        home = new_folder()
        seconds, progress = review(program, root, home)
        assert "compiling" not in progress, progress
        colds.append(seconds)
        warms.append(review(program, root, home)[0])
        shutil.rmtree(home)
    cold, warm = statistics.median(colds), statistics.median(warms)
    print(f"| {name} | {cold:.2f} s | {warm:.2f} s | {cold / warm:.1f} |", flush=True)


def unpack(archive):
    folder = new_folder()
    run("tar", "-xzf", archive, "-C", folder, "--strip-components=1")
    return folder


def damaged_code_is_not_run(folder):
    [code] = folder.glob("runners/python-*.cwasm")
    with code.open("r+b") as file:
        file.seek(1_000_000)
        file.write(b"damage")
    _, progress = review(folder / "palisade", None, new_folder())
    assert "is not what this binary was built with" in progress, progress
    print("Damaged code of a runner is not used, and the runner is compiled instead.")


def main():
    run("sha256sum", "--check", *DIST.glob("*.sha256"), cwd=DIST)
    (WORK / "shop").mkdir()
    run(CHECKOUT / "examples/shop/create.sh", WORK / "shop")
    print("| Package | Cold | Warm | Ratio |\n| --- | --- | --- | --- |")
    archive = unpack(only(f"*-{PROCESSOR}-linux.tar.gz"))
    measure("Archive", archive / "palisade")

    wheel, uv, bin_dir = only(f"*_{PROCESSOR}.whl"), TOOLS / "bin/uv", new_folder()
    run(TOOLS / "bin/pipx", "install", wheel, "--pip-args=--no-index", PIPX_BIN_DIR=bin_dir)
    measure("Wheel", bin_dir / "palisade")
    version = run(archive / "palisade", "--version")
    assert run(uv, "tool", "run", "--offline", "--from", wheel, "palisade", "--version") == version

    package = only("*-x64-*.tgz" if PROCESSOR == "x86_64" else "*-arm64-*.tgz")
    project = new_folder()
    run("npm", "install", "--offline", "--prefix", project, package)
    measure("npm package", project / "node_modules/.bin/palisade")
    assert run("npx", "--offline", "--yes", f"--package={package}", "palisade", "-V") == version

    layout, bundle = new_folder(), WORK / "bundle"
    run("tar", "-xf", only(f"*-{PROCESSOR}-linux.oci.tar"), "-C", layout)
    run("umoci", "unpack", "--rootless", "--image", f"{layout}:{version.split()[1]}", bundle)
    measure("Image", "/usr/local/bin/palisade", bundle / "rootfs")
    run(
        "bwrap", "--bind", bundle / "rootfs", "/", "--dev", "/dev", "/bin/sh", "-c", "git --version"
    )

    damaged_code_is_not_run(archive)
    for other in {"x86_64", "aarch64"} - {PROCESSOR}:
        for path in DIST.glob(f"*-{other}-linux.tar.gz"):
            assert run(f"qemu-{other}", unpack(path) / "palisade", "--version") == version
            print(f"The {other} binary starts under qemu-user.")


main()
