//! Tells whether patched code may change state that outlives it. A later test could then fail without importing that code.
//!
//! It goes by the text of the patched functions, and errs towards yes. It does not see what their callers do with a result.

use std::collections::HashSet;
use std::sync::LazyLock;

use palisade_change::edits_between;
use regex::{Captures, Match, Regex};

use super::classification::PatchedSource;
use crate::parser::Parsed;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The start of the name of a function that changes something.
const CHANGES: &str = "add|append|chdir|clear|config|del|disable|discard|enable|extend|init|insert|install|load|make|mk|move|patch|\
    pop|push|put|register|remove|rename|reset|rm|save|seed|set|shift|sort|splice|store|touch|unlink|unregister|unshift|update|use|write";

/// What belongs to the whole process, and calls by a plain name that change something.
static PROCESS_WIDE: LazyLock<Regex> = LazyLock::new(|| {
    let state = r"\b(?:environ|sys\.|globals?|globalThis|nonlocal|builtins|prototype|process\.|getcontext|basicConfig|simplefilter|filterwarnings|open\(|del |delete )";
    regex(&format!(
        r"{state}|(?:^|[^.\w])_?(?:(?:{CHANGES})(?:[_A-Z]\w*|attr|item|ure)|register|install|configure|patch|reset|seed|chdir)\("
    ))
});
/// An assignment to a part of something, or a call of a method that changes it. The name that it starts from is captured.
static WRITE: LazyLock<Regex> = LazyLock::new(|| {
    let step = r"(?:\??\.[\w$#]+|\[[^\n]*?\]|\([^\n]*?\))";
    let assignment = format!(r"{step}*(?:\.[\w$#]+|\[[^\n]*?\])\s*(?:[-+*/|&?]{{0,2}}=[^=>]|\+\+|--)");
    regex(&format!(r"([\w$]+)(?:{assignment}|{step}*\.(?:{CHANGES})\w*\()"))
});

/// The first name of each decorator.
static DECORATOR: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^[ \t]*@([\w$]+)(?:\.([\w$]+))?"));
/// Decorators that put what they are given nowhere.
const PLAIN_DECORATORS: &str = "abc abstractmethod abstractproperty asynccontextmanager attr attrs cache cached_property classmethod contextlib \
    contextmanager dataclass dataclasses define deleter enum final functools lru_cache overload override property setter \
    staticmethod total_ordering typing unique wraps";
/// A line that only declares or imports something, or is a comment.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^(?:\s|[#@*]|//|/\*|(?:(?:export|default|async) )*(?:def|class|function|import|from) |(?:module\.)?exports\b)",
    )
});
/// What tests change for those that come after them.
static SURROUNDINGS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:environ|sys\.path|sys\.modules|builtins|process\.env|global\.|globalThis)"));

/// A statement that is only a call. The name that it starts from is captured, and any step to a method.
static CALL: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:await )?([\w$]+)(\.[\w$.]+)?\("));
/// A name that a module defines at its top level, and the start of its value.
static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^(?:export )?(?:(?:class|def|function) ([\w$]+)|(?:const |let |var )?([\w$]+)(?::[^=\n]+)? *= *(.*))")
});
static LONG_STRING: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?s)""".*?"""|'''.*?'''"#));

/// Whether loading the module `text` may hand its code to another, as a decorator does that registers a route.
///
/// What it hands to its own objects does not count, since those are reached through it.
pub(super) fn is_changed_by_loading(text: &str) -> bool {
    let text = LONG_STRING.replace_all(text, "''");
    let is_new =
        |value: &str| value.contains(['(', '[', '{']) && !value.contains("require(") && !value.contains("import(");
    let own: HashSet<&str> = DEFINITION
        .captures_iter(&text)
        .filter_map(|found| found.get(1).or(found.get(2).filter(|_| is_new(&found[3]))))
        .map(|name| name.as_str())
        .collect();
    // A function of its own may do anything, so only methods of its own objects are trusted.
    let stays_here = |names: &Captures| names.get(2).is_some() && own.contains(&names[1]);
    let is_plain = |name: Match| PLAIN_DECORATORS.split_whitespace().any(|plain| plain == name.as_str());
    let registers = |names: Captures| !stays_here(&names) && !names.iter().skip(1).flatten().any(is_plain);
    DECORATOR.captures_iter(&text).any(registers)
        || statements(&text).any(|line| {
            CALL.captures(line).is_some_and(|names| !stays_here(&names))
                || WRITE.captures_iter(line).any(|write| !own.contains(&write[1]))
        })
}

/// Whether the file of tests `text` may leave something that other tests rely on.
pub(super) fn is_prepared_by_tests(text: &str) -> bool {
    SURROUNDINGS.is_match(text) || statements(text).any(writes_to_others)
}

/// The first lines of the statements at the top level that do more than declare something.
fn statements(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !DECLARATION.is_match(line))
}

pub(super) fn may_be_changed_by(source: &PatchedSource) -> bool {
    let edits = edits_between(source.before.text.as_bytes(), source.after.text.as_bytes());
    edits.into_iter().any(|edit| {
        writes_to_others(&code_around(&source.before, edit.old))
            || writes_to_others(&code_around(&source.after, edit.new))
    })
}

/// These `lines`, with the whole of each function and statement that holds any of them or borders on them.
fn code_around(file: &Parsed, lines: std::ops::Range<u32>) -> String {
    let (near_start, near_end) =
        if lines.is_empty() { (lines.start - 1, lines.start) } else { (lines.start, lines.end - 1) };
    let regions = file.outline.functions.iter().chain(&file.outline.statements);
    let around = regions.filter(|region| region.first_line <= near_end && near_start <= region.last_line);
    let (first, end) = around.fold((lines.start, lines.end), |(first, end), region| {
        (first.min(region.first_line), end.max(region.last_line + 1))
    });
    file.text.split_inclusive('\n').skip(first as usize - 1).take((end - first) as usize).collect()
}

/// Whether `code` writes to anything but a field of its own object, or a collection that it has made itself.
fn writes_to_others(code: &str) -> bool {
    let is_own = |write: &str, name: &str| {
        let made_here = format!(
            r"(?m)^\s+(?:const |let |var )?{}\b[^=\n.\[]*= *(?:[\[{{]|new |(?:list|dict|set)\()",
            regex::escape(name)
        );
        // What a field holds may belong to the class, or to a caller.
        let sets_own_field =
            ["self", "this"].contains(&name) && write.matches('.').count() == 1 && !write.contains(['[', '(']);
        sets_own_field || regex(&made_here).is_match(code)
    };
    PROCESS_WIDE.is_match(code) || WRITE.captures_iter(code).any(|write| !is_own(&write[0], &write[1]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_may_leave_a_trace_is_told_from_code_that_cannot() {
        for code in [
            "os.environ['TZ'] = zone",
            "settings.DEBUG = True",
            "CACHE[key] += 1",
            "registry.handlers[kind].append(handler)",
            "register(handler)",
            "set_locale(name)",
            "    options = defaults\n    options['a'] = 1",
            "Array.prototype.last = last;",
            "logging.getLogger().setLevel(10)",
            "random.seed(1)",
            "self.headers['b'] = 2",
        ] {
            assert!(writes_to_others(code), "{code}");
        }
        for code in [
            "def add(a, b):\n    return a + b",
            "return items[0] == other.first and a.b <= c[1]",
            "self.total += price",
            "    found = []\n    found.append(item)",
            "  const seen = new Set();\n  seen.add(item);",
            "return items.map((item) => item.price * 2);",
        ] {
            assert!(!writes_to_others(code), "{code}");
        }
    }

    #[test]
    fn a_module_that_registers_its_code_is_told_from_one_that_only_declares_it() {
        for text in [
            "@app.route('/')\ndef home(): pass",
            "class A: pass\nregister(A)",
            "HANDLERS['a'] = a",
            "const app = require('./app');\napp.get('/', home);",
        ] {
            assert!(is_changed_by_loading(text), "{text}");
        }
        for text in [
            "@dataclass\nclass A:\n    @size.setter\n    def size(self, n):\n        self.n = n",
            "import sys\nLIMIT = 3\ndef set_up(a): pass",
            "\"\"\"\n>>> queue.add(1)\n\"\"\"\nSIZES = []\nSIZES.append(1)",
            "app = Flask()\n@app.route('/')\ndef home(): pass",
            "module.exports = { rate };\nexport function setRate(a) {}",
        ] {
            assert!(!is_changed_by_loading(text), "{text}");
        }
    }
}
