"""Measures verifying fixes in large suites, and how reviews grow with their input.

Usage: large_inputs.py PALISADE TOOLS [WORD]

With WORD, only the parts whose names have it are run.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 3
PALISADE, TOOLS = sys.argv[1], Path(sys.argv[2])
ROOT = tempfile.TemporaryDirectory()
KEPT = ("HOME", "XDG_", "RUSTUP_HOME", "CARGO_HOME", "PALISADE_CACHE_DIR")
ENV = {name: value for name, value in os.environ.items() if name.startswith(KEPT)}
ENV["PATH"] = f"{os.environ['PATH']}:{TOOLS}/conda/bin"
ENV["GIT_CONFIG_NOSYSTEM"] = "1"


def git(repo, *args):
    command = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", *args]
    return subprocess.run(command, cwd=repo, env=ENV, check=True, capture_output=True).stdout


def repository(*commits):
    repo = Path(tempfile.mkdtemp(dir=ROOT.name))
    git(repo, "init")
    for files in commits:
        for name, text in files.items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(text)
        git(repo, "add", "--all")
        git(repo, "commit", "--message", "Change")
    return repo


def timed(command, repo, variables=None):
    """The wall seconds of a command, its peak resident MB, and what it printed."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        env = ENV | (variables or {})
        process = subprocess.Popen(
            command, cwd=repo, env=env, stdout=output, stderr=subprocess.DEVNULL
        )
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - started
        output.seek(0)
        return seconds, usage.ru_maxrss / 1000, output.read().decode()


def verify(repo, path, old, new, status):
    text = (repo / path).read_text()
    (repo / path).write_text(text.replace(old, new, 1))
    patch = Path(ROOT.name, "fix.patch")
    patch.write_bytes(git(repo, "diff"))
    (repo / path).write_text(text)
    seconds, _, printed = timed([PALISADE, "verify", "--patch", patch, "--format=json"], repo)
    assert json.loads(printed)["status"] == status, printed[:3000]
    return seconds


def compare(name, files, native, fix, status="verified"):
    """Prints a row. `fix` is a path, a text in it, and its replacement, with `{}` for a number.

    Each verification is of another patch, and each cold one is of a tree that has no kept run.
    Each has two ratios: to a native run in a new checkout, and to a later one, which finds caches.
    """
    repo, (path, old, new) = repository(files), fix
    firsts, natives, colds, kepts = [], [], [], []
    for run in range(RUNS):
        (repo / "NOTES.txt").write_text(f"{time.time()}")
        colds.append(verify(repo, path, old, new.format(2 * run + 2), status))
        kepts.append(verify(repo, path, old, new.format(2 * run + 3), status))
    for run in range(RUNS):
        copy = Path(tempfile.mkdtemp(dir=ROOT.name), "copy")
        shutil.copytree(repo, copy)
        firsts.append(timed(native, copy)[0])
        (copy / path).write_text(files[path].replace(old, new.format(run + 2), 1))
        natives.append(timed(native, copy)[0])
    first, later, *ours = map(statistics.median, (firsts, natives, colds, kepts))
    cells = [f"{seconds:.2f} s: {seconds / first:.2f}, {seconds / later:.2f}" for seconds in ours]
    print(f"| {name} | {first:.2f} s, {later:.2f} s | {' | '.join(cells)} |", flush=True)


def python(modules):
    """A package whose modules each have 30 tests, of which one in the first module fails."""
    rare = "\n\ndef rare():\n    return 1\n"
    files = {"shop/__init__.py": "", "pytest.ini": "[pytest]\npythonpath = .\n"}
    files["shop/core.py"] = f"def same(x):\n    return x\n{rare}"
    for m in range(modules):
        files[f"shop/m{m}.py"] = (
            f"from shop.core import same\n\n\ndef plus(x):\n    return same(x) + {m}\n{rare}"
        )
        tests = [f"def test_{t}():\n    assert m{m}.plus({t}) == {t + m}\n" for t in range(30)]
        if m == 0:
            tests[0] = "def test_rare():\n    assert m0.rare() + core.rare() > 2\n"
        files[f"tests/test_m{m}.py"] = "\n\n".join([f"from shop import core, m{m}\n", *tests])
    return files


def verifying_python():
    pytest, fix = [TOOLS / "venv/bin/pytest", "-q"], ("return 1", "return {}")
    compare("Python, 3,000 tests, 1% reach it", python(100), pytest, ("shop/m0.py", *fix))
    compare("Python, 3,000 tests, all reach it", python(100), pytest, ("shop/core.py", *fix))
    wrong = ("shop/core.py", "return x", "return x + {}")
    compare(
        "Python, a patch that breaks 5,000", python(167), [*pytest, "--tb=no"], wrong, "rejected"
    )


def verifying_javascript():
    files = {"package.json": '{"type": "module", "scripts": {"test": "node --test"}}'}
    for m in range(100):
        files[f"src/m{m}.js"] = (
            f"export const plus = (x) => x + {m};\nexport const rare = () => 1;\n"
        )
        tests = [f'test("{t}", () => assert.equal(plus({t}), {t + m}));\n' for t in range(30)]
        if m == 0:
            tests[0] = 'test("rare", () => assert.ok(rare() > 1));\n'
        imports = 'import test from "node:test";\nimport assert from "node:assert";\n'
        files[f"test/m{m}.test.js"] = (
            f'{imports}import {{ plus, rare }} from "../src/m{m}.js";\n{"".join(tests)}'
        )
    fix = ("src/m0.js", "() => 1", "() => {}")
    compare("JavaScript, 3,000 tests, 1% reach it", files, ["node", "--test"], fix)


def verifying_rust():
    tests = "".join(f"#[test]\nfn t{t}() {{ assert!(shop::rare() > 0); }}\n" for t in range(49))
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub fn rare() -> u32 {\n    1\n}\n",
        "tests/all.rs": f"{tests}#[test]\nfn rare() {{ assert!(shop::rare() > 1); }}\n",
    }
    native, fix = ["cargo", "test", "--offline"], ("src/lib.rs", "    1", "    {}")
    compare("Rust, 50 tests, all reach it", files, native, fix)


def verifying_go():
    test = "func Test{}(t *testing.T) {{\n\tif Rare() < {} {{\n\t\tt.Fatal()\n\t}}\n}}\n"
    tests = "".join(test.format(t, 2 if t == 0 else 0) for t in range(50))
    files = {
        "go.mod": "module shop\n\ngo 1.22\n",
        "shop.go": "package shop\n\nfunc Rare() int {\n\treturn 1\n}\n",
        "shop_test.go": f'package shop\n\nimport "testing"\n\n{tests}',
    }
    native, fix = ["go", "test", "-count=1", "./..."], ("shop.go", "return 1", "return {}")
    compare("Go, 50 tests, all reach it", files, native, fix)


def growth(name, repositories):
    command = [PALISADE, "review", "--no-model", "--base=HEAD~", "--head=HEAD", "--format=json"]
    figures = []
    for repo in repositories:
        runs = [timed(command, repo) for _ in range(RUNS)]
        assert json.loads(runs[0][2])["verdict"] == "comment", runs[0][2][:3000]
        figures.append([statistics.median(run[part] for run in runs) for part in (0, 1)])
    (less, _), (more, memory) = figures
    print(f"{name}: {less:.3f} and {more:.3f} s, {more / less:.1f} times, in {memory:.0f} MB")


def growth_of_a_csv():
    chance = random.Random(19)

    def rows(count):
        return {"data.csv": "".join(f"a,b,{chance.randrange(5)}\n" for _ in range(count))}

    sizes = (20_000, 200_000)
    growth("A CSV of 20,000 and 200,000 lines", [repository(rows(n), rows(n)) for n in sizes])


def growth_of_rules():
    rule = "## R-{0}: Do not call old_{0}\n- level: SHOULD\n- pattern: `\\bold_{0}_\\w*\\s*\\(`\n\n"
    lines = "".join(f"v{n} = compute(order, rate={n})\n" for n in range(29))
    change = {f"f{file}.py": f"{lines}old_{file}_call(order)\n" for file in range(10)}
    codexes = [{".palisade/codex/all.md": "".join(map(rule.format, range(n)))} for n in (500, 5000)]
    growth("500 and 5,000 rules", [repository(codex, change) for codex in codexes])


def main():
    print("| Suite | Native: first, later | Cold | With a kept baseline |")
    print("| --- | --- | --- | --- |")
    verifying = [verifying_python, verifying_javascript, verifying_rust, verifying_go]
    for part in [*verifying, growth_of_a_csv, growth_of_rules]:
        if "".join(sys.argv[3:]) in part.__name__:
            part()


main()
