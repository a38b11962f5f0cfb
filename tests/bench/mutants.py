"""Compares the status of each mutant of real projects with the verdict of the project's own suite.

It fetches each project into FOLDER and runs its tests unconfined, so use a machine that you can
spare. Those verdicts are kept there for the next run. Palisade's results are kept beside them, in
results-wasi.json and results-native.json. It exits 1 if a mutant that fails the project's own suite
is `verified` or `no-regression`.
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import checkouts
import mutations
import projects
import suites


class Project(NamedTuple):
    language: str
    name: str
    test_dependencies: list[str]
    # A pattern for the files to change.
    sources: str
    mutants: int


PROJECTS = [
    Project("Python", "inflection==0.5.1", [], "inflection/*.py", 20),
    Project("Python", "cachetools==5.5.2", [], "src/**/*.py", 28),
    Project("Python", "sqlparse==0.5.3", [], "sqlparse/**/*.py", 28),
    Project("Python", "tabulate==0.9.0", [], "tabulate/*.py", 28),
    Project("Python", "schedule==1.2.2", ["pytz==2025.2"], "schedule/*.py", 28),
    # Its modules stand alone, so test files are left out for some of its mutants.
    Project("Python", "boltons==25.0.0", [], "boltons/*utils.py", 30),
    Project("JavaScript", "find-my-way@9.3.0", ["rfdc@1", "proxyquire@2"], "lib/**/*.js", 16),
    Project("JavaScript", "@fastify/merge-json-schemas@0.2.1", [], "lib/*.js", 22),
    Project(
        "JavaScript", "pino-std-serializers@7.0.0", ["@matteo.collina/tspl@0.1"], "lib/*.js", 22
    ),
    Project("JavaScript", "css-what@7.0.0", ["vitest@3"], "src/*.ts", 22),
    Project("Rust", "semver@1.0.26", [], "src/*.rs", 12),
    Project("Rust", "strsim@0.11.1", [], "src/*.rs", 12),
    Project("Rust", "heck@0.5.0", [], "src/*.rs", 12),
    Project("Rust", "glob@0.3.2", [], "src/*.rs", 12),
    Project("Go", "golang-github-masterminds-semver-dev", [], "*.go", 12),
    Project("Go", "golang-github-dustin-go-humanize-dev", [], "*.go", 12),
    Project("Go", "golang-github-google-uuid-dev", [], "*.go", 12),
    Project("Go", "golang-github-spf13-pflag-dev", [], "*.go", 12),
]
ALL_MUTANTS = sum(project.mutants for project in PROJECTS)
PYTEST = "pytest==8.4.2"
STATUSES = ["verified", "no-regression", "partly-tested", "untested", "rejected"]
GREEN = STATUSES[:2]
# How pytest, node, Vitest, cargo and go name what failed.
FAILURE = re.compile(
    r"^(?:(?:FAILED|ERROR) \S+|\s*not ok \d+ - .*|\s*FAIL .*|test .* FAILED|error\b.*"
    r"|\s*--- FAIL: \S+|FAIL\s\S+ \[.*|panic: .*)",
    re.M,
)
TEST_FILE = re.compile(r"_test\.go$|\.spec\.ts$")


def sample(project: Project, size: int, seed: int) -> list[int]:
    """The numbers of the project's mutants in a sample of about `size` over all projects.

    They do not depend on which projects are run, and a smaller sample is part of a larger one.
    """
    numbers = list(range(project.mutants))
    random.Random(f"{seed} {project.name}").shuffle(numbers)
    return sorted(numbers[: round(project.mutants * size / ALL_MUTANTS)])


def suite_command(tools: Path, tree: Path, project: Project) -> list[str]:
    if project.language == "Python":
        # Bytecode is not kept, since it could hide a change of the same size in the same second.
        options = ["-q", "-pno:cacheprovider", "--continue-on-collection-errors"]
        return ["python", "-B", "-m", "pytest", *options]
    if project.language == "Rust":
        return ["cargo", "test", "--offline", "--no-fail-fast", "--target-dir", "../target"]
    if project.language == "Go":
        # Where today's vet refuses the project as it is, none of its tests would run.
        is_vetted = not failures(tools, ["go", "test", "-run=^$", "./..."], tree, 600)
        return ["go", "test", *([] if is_vetted else ["-vet=off"]), "./..."]
    if "vitest@3" in project.test_dependencies:
        return ["vitest", "run", "--dir=src"]
    return ["node", "--test", "--test-reporter=tap", "test"]


def failures(tools: Path, command: list[str], tree: Path, seconds: float) -> set[str]:
    """What fails in the project's own suite. A suite that is green gives an empty set."""
    process = subprocess.Popen(
        suites.offline(command),
        cwd=tree,
        env=suites.environment(tools, tree) | {"NO_COLOR": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    )
    try:
        output, _ = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        return {"it hangs"}
    finally:
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
    return {*FAILURE.findall(output), f"exit {process.returncode}"} if process.returncode else set()


def prepare(tools: Path, into: Path, project: Project) -> dict:
    """Fetches the project, and returns how to run its suite and what fails in it unchanged."""
    if project.language == "Python":
        tree = projects.fetch(tools, into, project.language, project.name, [])
        checkouts.install_editable(tools, tree, [PYTEST, *project.test_dependencies])
    else:
        needs = project.test_dependencies
        tree = projects.fetch(tools, into, project.language, project.name, needs)
    checkouts.commit(tools, tree, project.language)
    command = suite_command(tools, tree, project)
    started = time.monotonic()
    known = failures(tools, command, tree, 600)
    seconds = time.monotonic() - started
    return {"command": command, "seconds": seconds, "fails_unchanged": sorted(known), "mutants": {}}


def judge(tools: Path, tree: Path, suite: dict, mutant: mutations.Mutant) -> dict:
    """A mutant's place and patch, and the failures that it adds to the project's own suite."""
    try:
        (tree / mutant.path).write_text(mutant.after)
        found = failures(tools, suite["command"], tree, 20 + 3 * suite["seconds"])
    finally:
        (tree / mutant.path).write_text(mutant.before)
    new = sorted(found - set(suite["fails_unchanged"]))
    return {"place": f"{mutant.path}:{mutant.line}", "patch": mutant.patch(), "failures": new}


def verdicts(tools: Path, into: Path, project: Project, numbers: list[int]) -> dict[str, dict]:
    """What `judge` says of each of these mutants, by number. No mutant is ever judged twice."""
    kept, tree = into / "unconfined.json", into / "tree"
    if not kept.exists():
        suite = prepare(tools, into, project)
        kept.write_text(json.dumps(suite, indent=1))
    suite = json.loads(kept.read_text())
    # A run that was killed may have left a mutant in the tree.
    projects.run(tools, ["git", "checkout", "--", "."], tree)
    paths = [str(path.relative_to(tree)) for path in tree.glob(project.sources)]
    paths = [path for path in paths if not TEST_FILE.search(path)]
    mutants = mutations.choose(tree, paths, project.mutants, seed=project.name)
    for number in numbers:
        if str(number) not in suite["mutants"]:
            suite["mutants"][str(number)] = judge(tools, tree, suite, mutants[number])
            kept.write_text(json.dumps(suite, indent=1))
    return {str(number): suite["mutants"][str(number)] for number in numbers}


def verify(options: argparse.Namespace, into: Path, language: str, records: dict) -> Counter:
    """Counts mutants by whether they fail the project's own suite, and by Palisade's status."""
    kept = into / ("results-native.json" if options.native else "results-wasi.json")
    results = json.loads(kept.read_text()) if options.resume and kept.exists() else {}
    patch = into / "mutant.patch"
    command = [options.palisade, "verify", "--format=json", "--patch", patch]
    if options.native:
        command.append("--native")
    else:
        projects.run(options.tools, [options.palisade, "runner", "install", language], into)
    counts = Counter()
    for number, record in records.items():
        if number not in results:
            patch.write_text(record["patch"])
            result = projects.ask(options.tools, command, into / "tree")
            results[number] = record | {"result": result}
            kept.write_text(json.dumps(results, indent=1))
        counts[bool(record["failures"]), results[number]["result"]["status"]] += 1
    return counts


def row(label: str, counts: Counter) -> str:
    cells = [label]
    for fails in (True, False):
        cells.append(sum(counts[fails, status] for status in GREEN))
        cells.extend(counts[fails, status] for status in STATUSES[2:])
    return f"| {' | '.join(map(str, cells))} |"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("palisade", type=projects.absolute)
    parser.add_argument("tools", type=projects.absolute)
    parser.add_argument("names", nargs="*", help="languages or parts of names; all by default")
    parser.add_argument("--folder", type=projects.absolute, help="TOOLS/mutants by default")
    parser.add_argument("--native", action="store_true", help="use Palisade's native back end")
    parser.add_argument(
        "--sample",
        type=int,
        default=ALL_MUTANTS,
        metavar="N",
        help=f"take about N of the {ALL_MUTANTS} mutants, in proportion from each project",
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
    parser.add_argument("--resume", action="store_true", help="reuse Palisade's kept results too")
    parser.add_argument("--prepare", action="store_true", help="run only the projects' own suites")
    options = parser.parse_intermixed_args()
    options.folder = options.folder or options.tools / "mutants"
    if options.sample < 1:
        parser.error("--sample must be at least 1")
    for name in options.names:
        if not any(is_called(project, name) for project in PROJECTS):
            parser.error(f"no project or language is called {name}")
    return options


def is_called(project: Project, name: str) -> bool:
    return name == project.language or name in project.name


def main() -> None:
    options = parse_options()
    if not options.prepare:
        kinds = ["partly", "untested", "rejected"]
        headings = ["Project", "Fails natively: green", *kinds, "Passes natively: green", *kinds]
        print(f"| {' | '.join(headings)} |\n{'| --- ' * len(headings)}|")
    total = Counter()
    for project in PROJECTS:
        is_chosen = not options.names or any(is_called(project, name) for name in options.names)
        numbers = sample(project, options.sample, options.seed)
        if not is_chosen or not numbers:
            continue
        label = f"{project.name} ({project.language})"
        into = projects.folder_for(options.folder, project.language, project.name)
        records = verdicts(options.tools, into, project, numbers)
        if options.prepare:
            failing = sum(bool(record["failures"]) for record in records.values())
            print(f"{label}: {failing} of {len(records)} mutants fail its suite", flush=True)
        else:
            counts = verify(options, into, project.language, records)
            total += counts
            print(row(label, counts), flush=True)
    if not options.prepare:
        print(row(f"All {total.total()}", total))
    sys.exit(any(total[True, status] for status in GREEN))


if __name__ == "__main__":
    main()
