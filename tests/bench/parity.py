"""Compares real suites test by test, in WASI and natively. Usage: parity.py PALISADE TOOLS [NAME]

It fetches each project from its registry into TOOLS/parity, and runs its tests natively too, so
use a machine that you can spare. The Go projects come from Debian's source packages.
"""

import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import urllib.request
from pathlib import Path

PALISADE, TOOLS = sys.argv[1], Path(sys.argv[2]).resolve()
HOME = TOOLS / "parity"
KEPT = ("HOME", "PIP_", "PYENV_", "SSL_", "REQUESTS_", "NODE_EXTRA", "CARGO_HOME", "RUSTUP_")
ENV = {name: value for name, value in os.environ.items() if name.startswith(KEPT)}
ENV["PATH"] = f"{os.environ['PATH']}:{TOOLS}/conda/bin"
# The seconds of CPU that each command took, and for each Python suite the ratio to native.
CPU, RATIOS = [], []

PROJECTS = [
    ("Python", "toolz==1.2.0", []),
    ("Python", "semver==3.2.2", []),
    ("Python", "more-itertools==10.8.0", []),
    ("Python", "inflection==0.5.1", []),
    ("Python", "idna==3.10", []),
    ("Python", "parse==1.20.2", []),
    ("Python", "cachetools==5.5.2", []),
    ("Python", "pathspec==0.12.1", []),
    ("Python", "sqlparse==0.5.3", []),
    ("Python", "isodate==0.7.2", []),
    ("Python", "boltons==26.2.0", []),
    ("JavaScript", "find-my-way@9.3.0", ["rfdc@1", "proxyquire@2"]),
    ("JavaScript", "@fastify/merge-json-schemas@0.2.1", []),
    ("JavaScript", "json-schema-ref-resolver@2.0.1", []),
    ("JavaScript", "entities@6.0.1", ["vitest@3"]),
    ("JavaScript", "css-what@7.0.0", ["vitest@3"]),
    ("Rust", "semver@1.0.26", []),
    ("Rust", "strsim@0.11.1", []),
    ("Rust", "heck@0.5.0", []),
    ("Rust", "glob@0.3.2", []),
    ("Go", "golang-github-masterminds-semver-dev", []),
    ("Go", "golang-github-dustin-go-humanize-dev", []),
    ("Go", "golang-github-google-uuid-dev", []),
]


def run(command, cwd, check=True):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, cwd=cwd, env=ENV, capture_output=True, text=True, check=False)
    CPU.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    if check and done.returncode:
        raise RuntimeError(f"{command[0]} failed: {done.stderr.strip()[-200:]}")
    return done.stdout


def unpack(into):
    archive = next(into.glob("*.t*gz"))
    (into / "tree").mkdir()
    run(["tar", "-xzf", archive, "-C", "tree", "--strip-components=1"], into)
    return into / "tree"


def python(into, name, more):
    pip = TOOLS / "venv/bin/pip"
    run([pip, "download", "--no-deps", "--no-binary", name.split("==")[0], name], into)
    tree = unpack(into)
    (into / "deps").mkdir()
    if more:
        run([pip, "install", "--target", "deps", *more], into)
    paths = f"pythonpath={tree} {tree}/src {into}/deps"
    native = [TOOLS / "venv/bin/pytest", "-vv", "-oaddopts=", "-o", paths, "-pno:cacheprovider"]
    output = run([*native, "--continue-on-collection-errors", "--no-summary"], tree, check=False)
    words = {"PASSED": "passed", "XPASS": "passed", "SKIPPED": "skipped", "XFAIL": "skipped"}
    found = re.findall(
        r"^(\S+::.*?)(?: <- \S+)? (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b", output, re.M
    )
    return tree, ["--deps", into / "deps"], {id: words.get(word, "failed") for id, word in found}


def node_results(tree):
    reporter = Path(__file__).with_name("node-reporter.mjs").resolve()
    for file in sorted(tree.glob("test/**/*.js")):
        for line in run(["node", f"--test-reporter={reporter}", file], tree, False).splitlines():
            if line.startswith('["'):
                yield f"{file.relative_to(tree)}::{json.loads(line)[0]}", json.loads(line)[1]


def vitest_results(tree):
    output = run(["node_modules/.bin/vitest", "run", "--reporter=json", "--dir=src"], tree, False)
    for file in json.loads(output[output.index("{") :])["testResults"]:
        for test in file["assertionResults"]:
            name = " > ".join([*test["ancestorTitles"], test["title"]])
            yield f"{Path(file['name']).relative_to(tree)}::{name}", test["status"]


def javascript(into, name, more):
    run(["npm", "pack", name], into)
    tree = unpack(into)
    wanted = json.loads((tree / "package.json").read_text()).get("dependencies", {})
    packages = [*more, *(f"{package}@{version}" for package, version in wanted.items())]
    run(["npm", "install", "--prefix=.", "--ignore-scripts", *packages], into)
    (into / "node_modules").rename(tree / "node_modules")
    (tree / ".gitignore").write_text("node_modules\ndist\n")
    results = {}
    for id, outcome in (vitest_results if "vitest@3" in more else node_results)(tree):
        names = (id if count == 1 else f"{id} #{count}" for count in range(1, 9999))
        results[next(name for name in names if name not in results)] = outcome
    return tree, [], results


def rust(into, name, _):
    crate, version = name.split("@")
    address = f"https://static.crates.io/crates/{crate}/{crate}-{version}.crate"
    urllib.request.urlretrieve(address, into / "crate.tgz")
    tree = unpack(into)
    with (tree / "Cargo.toml").open("a") as manifest:
        manifest.write("\n[workspace]\n")
    run(["cargo", "fetch"], tree)
    command = "cargo test --tests --no-fail-fast --target-dir ../target 2>&1"
    results, file = {}, ""
    words = {"ok": "passed", "ignored": "skipped"}
    for line in run(["sh", "-c", command], tree, check=False).splitlines():
        if running := re.match(r"\s+Running (?:unittests )?(\S+)", line):
            file = running[1]
        if test := re.match(r"test (\S+)(?: - should panic)? \.\.\. (\w+)", line):
            results[f"{file}::{test[1]}"] = words.get(test[2], "failed")
    return tree, [], results


def go(into, name, _):
    run(["apt-get", "download", name], into)
    run(["dpkg-deb", "--extract", next(into.glob("*.deb")), "package"], into)
    tests = min((into / "package").rglob("*_test.go"), key=lambda path: len(path.parts))
    tree = shutil.copytree(tests.parent, into / "tree")
    if not (tree / "go.mod").exists():
        (tree / "go.mod").write_text(f"module {str(tests.parent).split('/src/')[1]}\n")
    results = {}
    words = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    for line in run(["go", "test", "-vet=off", "-json", "./..."], tree, False).splitlines():
        event = json.loads(line)
        if event["Action"] in words and "/" not in event.get("Test", "/"):
            declared = f"func {event['Test']}("
            files = [file for file in tree.rglob("*_test.go") if declared in file.read_text()]
            results |= {
                f"{file.relative_to(tree)}::{event['Test']}": words[event["Action"]]
                for file in files
            }
    return tree, [], results


def compare(language, name, more):
    into = HOME / re.sub(r"\W", "-", f"{language} {name}")
    shutil.rmtree(into, ignore_errors=True)
    into.mkdir(parents=True)
    fetch = {"Python": python, "JavaScript": javascript, "Rust": rust, "Go": go}[language]
    tree, flags, native = fetch(into, name, more)
    native_cpu = CPU[-1]
    run(["git", "init"], tree)
    run([PALISADE, "runner", "install", language], tree)
    command = [PALISADE, "runner", "list", "--format=json", "--runner", language, *flags]
    listed = json.loads(run(command, tree))
    here = {test["id"]: test["outcome"] for test in listed["tests"]}
    if not native or "passed" not in here.values():
        why = [*listed["obstacles"], *(test["output"] for test in listed["tests"])]
        raise RuntimeError(why[0][:200] if native and why else "no test ran natively")
    differing = {id: (was, here.get(id)) for id, was in native.items() if here.get(id) != was}
    (into / "differences.json").write_text(json.dumps([differing, listed["tests"]], indent=1))
    unsound = sum(pair == ("failed", "passed") for pair in differing.values())
    cost = "-"
    if language == "Python":
        RATIOS.append(CPU[-1] / native_cpu)
        cost = f"{RATIOS[-1]:.1f}"
    # Rounded down, so that 98.96% does not pass for 99%.
    same = 1000 * (len(native) - len(differing)) // len(native) / 10
    return f"{len(native)} | {same}% | {unsound} | {cost}"


def main():
    print("| Language | Project | Tests | Same verdict | Fail natively, pass here | CPU |")
    print("| --- | --- | --- | --- | --- | --- |")
    for language, name, more in PROJECTS:
        if all(part in f"{language} {name}" for part in sys.argv[3:]):
            try:
                row = compare(language, name, more)
            except RuntimeError as error:
                row = f"could not run: {' '.join(str(error).split())} | | |"
            print(f"| {language} | {name} | {row} |", flush=True)
    if RATIOS:
        print(f"Python takes {statistics.geometric_mean(RATIOS):.2f} times native CPU")


main()
