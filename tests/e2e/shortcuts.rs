//! Leaving tests out, keeping the baseline and stopping early make `verify` quicker, and change no status.

use crate::support::*;

/// Eight modules with a file of tests each. Only the test of `m0` fails. `more` adds files or replaces them.
fn suite(more: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    for number in 0..8 {
        project.write(format!("m{number}.py"), format!("def value():\n    return {}\n", number.min(1)));
        project.write(
            format!("test_m{number}.py"),
            format!("import m{number}\ndef test():\n    assert m{number}.value() == 1\n"),
        );
    }
    // No two tests share a tree, and so none finds another's kept run.
    project.write("NOTES.md", fastrand::u128(..).to_string());
    for (path, contents) in more {
        project.write(path, contents);
    }
    project.init()
}

fn fix(project: &Project, body: &str) -> String {
    project.patch(|project| _ = project.replace("m0.py", "return 0", body))
}

fn ran_the_baseline(ran: &Ran) -> bool {
    ran.stderr.contains("running the tests as they are")
}

#[test]
fn only_tests_that_may_reach_a_patch_run_unless_all_are_asked_for() {
    let project = suite(&[("test_other.py", "import m0\ndef test():\n    assert m0.value() < 5\n")]);
    let patch = fix(&project, "return 1");
    let packages = tool("python-packages");
    for arguments in [&[][..], &["--native", "--deps", packages.to_str().unwrap()]] {
        let result = project.verify(&patch, arguments).expect(0).json();
        assert_eq!(
            [&result["status"], &result["after"]["passed"], &result["files_left_out"]],
            [&json!("verified"), &json!(2), &json!(7)]
        );
    }
    assert_has(project.run(&["verify", "--patch", &patch]).stdout, "left out: 7 test files");
    let result = project.verify(&patch, &["--all-tests"]).expect(0).json();
    assert_eq!([&result["after"]["passed"], &result["files_left_out"]], [&json!(9), &Value::Null]);
    assert_eq!(
        project.verify(&fix(&project, "return 7"), &[]).expect(1).json()["broken"],
        json!(["test_other.py::test"])
    );
}

#[test]
fn a_test_that_no_import_leads_from_still_rejects_a_patch() {
    let reads_it = "def test():\n    assert 'return 1' not in ";
    for (what, files, body) in [
        (
            "a variable",
            &[("test_z.py", "import os\ndef test():\n    assert 'MODE' not in os.environ\n")][..],
            "import os; os.environ['MODE'] = '1'; return 1",
        ),
        (
            "another module's state",
            &[("state.py", "SEEN = []\n"), ("test_z.py", "import state\ndef test():\n    assert not state.SEEN\n")],
            "import state; state.SEEN.append(1); return 1",
        ),
        (
            "a computed import",
            &[(
                "test_z.py",
                "import importlib\ndef test():\n    assert importlib.import_module('m' + str(0)).value() == 0\n",
            )],
            "return 1",
        ),
        (
            "a fixture",
            &[
                ("conftest.py", "import m0, pytest\n@pytest.fixture\ndef value():\n    return m0.value()\n"),
                ("test_z.py", "def test(value):\n    assert value == 0\n"),
            ],
            "return 1",
        ),
        (
            "a plugin",
            &[
                ("pytest.ini", "[pytest]\npythonpath = .\naddopts = -p plugin\n"),
                ("plugin.py", "import m0, pytest\n@pytest.fixture\ndef value():\n    return m0.value()\n"),
                ("test_z.py", "def test(value):\n    assert value == 0\n"),
            ],
            "return 1",
        ),
        (
            "a listed folder",
            &[("test_z.py", &format!("import pathlib\n{reads_it}min(pathlib.Path().glob('m*')).read_text()\n"))],
            "return 1",
        ),
        ("a named file", &[("test_z.py", &format!("{reads_it}open('m0.py').read()\n"))], "return 1"),
        (
            "a doctest",
            &[
                ("pytest.ini", "[pytest]\naddopts = --doctest-modules\n"),
                (
                    "test_z.py",
                    "def test():\n    pass\n\n\ndef example():\n    '''\n    >>> import m0\n    >>> assert m0.value() == 0\n    '''\n",
                ),
            ],
            "return 1",
        ),
        (
            "a name in a string",
            &[(
                "test_z.py",
                "import pkgutil\ndef test():\n    assert pkgutil.resolve_name(f'm0{chr(58)}value')() == 0\n",
            )],
            "return 1",
        ),
        (
            "settings",
            &[
                ("hooks.json", "[\"hook:call\"]"),
                ("hook.py", "from m0 import value as call\n"),
                (
                    "test_z.py",
                    "import json, pkgutil\ndef test():\n    assert pkgutil.resolve_name(json.load(open('hooks.json'))[0])() == 0\n",
                ),
            ],
            "return 1",
        ),
        (
            "a registry",
            &[
                ("table.py", "ALL = []\n"),
                (
                    "m0.py",
                    "import table\n@table.ALL.append\ndef route():\n    return value()\ndef value():\n    return 0\n",
                ),
                ("test_z.py", "import table\ndef test():\n    assert table.ALL[0]() == 0\n"),
            ],
            "return 1",
        ),
        (
            "a subclass",
            &[
                ("base.py", "class Base:\n    pass\n"),
                ("m0.py", "import base\ndef value():\n    return 0\nclass Child(base.Base):\n    get = value\n"),
                (
                    "test_z.py",
                    "import base\ndef test():\n    assert all(it.get() == 0 for it in base.Base.__subclasses__())\n",
                ),
            ],
            "return 1",
        ),
        (
            "a variable that another file sets",
            &[
                ("test_a.py", "import os\nos.environ['MODE'] = '1'\ndef test():\n    pass\n"),
                ("test_z.py", "import m0, os\ndef test():\n    assert not os.getenv('MODE') or m0.value() == 0\n"),
            ],
            "return 1",
        ),
        // Without the first of these, the second fails with and without the patch.
        (
            "an earlier test",
            &[
                ("test_a.py", "import builtins\ndef test():\n    builtins.READY = 0\n"),
                ("test_z.py", "import m0\ndef test():\n    assert m0.value() == READY\n"),
            ],
            "return 1",
        ),
    ] {
        let project = suite(files);
        let result = project.verify(&fix(&project, body), &[]).json();
        assert_eq!(result["status"], "rejected", "{what}: {result:#}");
        assert_has(&result["broken"][0], "test_z.py::");
    }
}

#[test]
fn a_baseline_is_kept_until_the_tree_its_packages_or_its_arguments_change() {
    let project = suite(&[("test_m0.py", "import m0, library\ndef test():\n    assert m0.value() >= library.LEAST\n")]);
    project.file("packages/library.py", "LEAST = 1\n");
    let packages = project.beside("packages");
    let verify = |body: &str, more: &[&str]| {
        let ran = project.verify(&fix(&project, body), &[&["--deps", &packages], more].concat());
        (ran.json()["status"].as_str().unwrap().to_owned(), ran_the_baseline(&ran))
    };
    assert_eq!(verify("return 1", &[]), ("verified".into(), true));
    assert_eq!(verify("return 2", &[]), ("verified".into(), false));
    assert_eq!(verify("return 2", &["--all-tests"]), ("verified".into(), true));
    assert!(verify("return 2", &["--", "-v"]).1);
    project.file("packages/library.py", "LEAST = 0\n");
    assert_eq!(verify("return 2", &[]), ("no-regression".into(), true));
    assert_eq!(verify("return -1", &[]), ("rejected".into(), false));
    project.write("NOTES.md", "Other").commit();
    assert_eq!(verify("return 2", &[]), ("no-regression".into(), true));
}

#[test]
fn a_kept_failure_is_not_enough_to_call_a_test_fixed() {
    let soon = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 5;
    let project = suite(&[(
        "test_m0.py",
        &format!("import m0, time\ndef test():\n    assert m0.value() or time.time() > {soon}\n"),
    )]);
    // On a slow machine the time may come during this run, so its status is not checked.
    project.verify(&fix(&project, "return 1"), &[]);
    std::thread::sleep(
        std::time::Duration::from_secs(soon + 1).saturating_sub(std::time::UNIX_EPOCH.elapsed().unwrap()),
    );
    assert_eq!(project.verify(&fix(&project, "return 1 - 1"), &[]).json()["status"], "no-regression");
}

#[test]
fn a_run_stops_early_only_for_a_patch_that_is_rejected() {
    let cases = |count: usize, check: &str| {
        format!("import m0, pytest\n@pytest.mark.parametrize('n', range({count}))\ndef test(n):\n    assert {check}\n")
    };
    let project = suite(&[("test_many.py", &cases(300, "m0.value() < 2"))]);
    let patch = fix(&project, "return 2");
    let result = project.verify(&patch, &[]).expect(1).json();
    assert!(result["broken"].as_array().unwrap().len() <= 51, "{result:#}");
    assert_has(&result["reason"], "after which the others were not run");
    assert_eq!(project.verify(&patch, &["--all-tests"]).expect(1).json()["reason"], "it breaks 300 tests");

    // Many tests that fail anyway come before the one that the patch breaks.
    let project = suite(&[("test_many.py", &cases(80, "m0.value() < 0")), ("test_z.py", &cases(1, "m0.value() < 2"))]);
    assert_eq!(
        project.verify(&fix(&project, "return 2"), &[]).expect(1).json()["broken"],
        json!(["test_z.py::test[0]"])
    );
    assert_eq!(project.verify(&fix(&project, "return 1"), &[]).expect(0).json()["after"]["failed"], 80);
}

#[test]
fn javascript_files_and_go_packages_are_left_out_too() {
    runner("javascript");
    let [javascript, go] = [Project::empty(), Project::empty()];
    javascript.write("package.json", r#"{ "type": "module", "scripts": { "test": "node --test" } }"#);
    go.write("go.mod", "module shop\n\ngo 1.22\n");
    for number in 0..7 {
        let value = number.min(1);
        javascript.write(format!("m{number}.js"), format!("export function value() {{\n  return {value};\n}}\n"));
        let imports = format!(
            "import test from 'node:test';\nimport assert from 'node:assert';\nimport {{ value }} from './m{number}.js';\n"
        );
        javascript
            .write(format!("m{number}.test.js"), format!("{imports}test('it', () => assert.equal(value(), 1));\n"));
        go.write(format!("m{number}/m.go"), format!("package m\n\nfunc Value() int {{\n\treturn {value}\n}}\n"));
        go.write(format!("m{number}/m_test.go"), "package m\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) {\n\tif Value() != 1 {\n\t\tt.Fatal()\n\t}\n}\n");
    }
    let (javascript, go) = (javascript.init(), go.init());
    for (project, path, arguments) in
        [(&javascript, "m0.js", &[][..]), (&javascript, "m0.js", &["--native"]), (&go, "m0/m.go", &[])]
    {
        let patch = project.patch(|project| _ = project.replace(path, "return 0", "return 1"));
        let result = project.verify(&patch, arguments).expect(0).json();
        assert_eq!(
            [&result["status"], &result["after"]["passed"], &result["files_left_out"]],
            [&json!("verified"), &json!(1), &json!(6)],
            "{result:#}"
        );
    }
}

#[test]
fn a_failed_assertion_is_explained_as_pytest_explains_it() {
    let tests = r#"
import m0, pytest
from unittest import mock

LIMIT = 2

def message_of(function, *arguments):
    with pytest.raises(AssertionError) as raised:
        function(*arguments)
    return str(raised.value)

class Holder:
    def private(self):
        __hidden = 1
        assert __hidden == 2

def in_a_class(LIMIT):
    class Body:
        assert LIMIT == 2

def test_names_that_a_frame_does_not_show():
    assert message_of(Holder().private).startswith("assert 1 == 2")
    assert message_of(in_a_class, 1).startswith("assert 1 == 2")

def test_under_mocks():
    for name in "builtins.__import__ builtins.exec builtins.set collections.deque ast.walk".split():
        value = 1
        with pytest.raises(AssertionError) as raised, mock.patch(name, side_effect=ImportError):
            assert abs(value) is None
        assert str(raised.value).startswith("assert 1 is None")
"#;
    let conditions = [
        "value == LIMIT",
        "abs(-value) + 1 < m0.__name__.count('m')",
        "other or value > 5 and missing",
        "value and [value, 'é%s'] == [1, 2]",
        "0 < (found := value + 1) < 2",
        "not all([item <= value for item in [1]])",
        "max(*[value, 0], key=abs) is other",
    ];
    // With a message, an assertion is rewritten by pytest alone.
    let mut source = tests.to_owned();
    for (number, condition) in conditions.iter().enumerate() {
        source += &format!(
            "def plain_{number}(value, other): assert {condition}\n\
             def told_{number}(value, other): assert {condition}, 'told'\n\
             def test_{number}():\n    \
                 plain, told = message_of(plain_{number}, 1, None), message_of(told_{number}, 1, None)\n    \
                 assert 'told\\n' + plain == told\n"
        );
    }
    let project = suite(&[("test_messages.py", &source)]);
    let result = project.verify(&fix(&project, "return 1"), &["--all-tests"]).expect(0).json();
    assert_eq!([&result["after"]["passed"], &result["after"]["failed"]], [&json!(17), &json!(0)], "{result:#}");

    let project = suite(&[("test_z.py", "import m0\ndef test():\n    assert m0.value() < 5\n")]);
    let output = &project.verify(&fix(&project, "return 7"), &[]).expect(1).json()["output"];
    assert_has(output, "test_z.py:3: in test");
    assert_has(output, "where 7 = <function value");
}
