//! Finds the tests that live inside a Rust source file.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::runner::Inline;

const MAX_DEPTH: usize = 200;

fn flatten(tokens: impl IntoIterator<Item = TokenTree>, depth: usize, out: &mut Vec<String>) -> Option<()> {
    for token in tokens {
        if let TokenTree::Group(group) = token {
            out.push(format!("{:?}", group.delimiter()));
            flatten(group.stream(), depth.checked_sub(1)?, out)?;
            out.push("end".into());
        } else {
            out.push(token.to_string());
        }
    }
    Some(())
}

fn is_mark(token: Option<&TokenTree>, mark: char) -> bool {
    matches!(token, Some(TokenTree::Punct(found)) if found.as_char() == mark)
}

/// With `all`, every item counts, as in a module that exists only in tests.
fn collect(tokens: TokenStream, mut all: bool, depth: usize, items: &mut Vec<Vec<String>>) -> Option<()> {
    let (mut item, mut is_test) = (Vec::<TokenTree>::new(), all);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let (mut ends, mut is_module) = (is_mark(Some(&token), ';'), false);
        let is_inner = is_mark(item.last(), '!') && is_mark(item.iter().nth_back(1), '#');
        match &token {
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Bracket && (is_inner || is_mark(item.last(), '#')) =>
            {
                let mut words = Vec::new();
                flatten(group.stream(), depth, &mut words)?;
                let is_for_tests = words
                    .iter()
                    .flat_map(|word| word.split('_'))
                    .any(|part| ["test", "rstest", "proptest", "quickcheck"].contains(&part));
                (is_test, ends) = (is_test || is_for_tests, is_inner);
                all |= is_for_tests && is_inner && words[0] == "cfg";
            }
            TokenTree::Group(group) => {
                ends = group.delimiter() == Delimiter::Brace;
                is_module = matches!(item.iter().nth_back(1), Some(TokenTree::Ident(word)) if word == "mod");
                if !is_test || is_module {
                    collect(group.stream(), is_test, depth.checked_sub(1)?, items)?;
                }
            }
            _ => {}
        }
        item.extend((!is_module).then_some(token));
        if ends || tokens.peek().is_none() {
            let mut words = Vec::new();
            flatten(item.drain(..).filter(|_| is_test), depth, &mut words)?;
            items.extend(std::mem::replace(&mut is_test, all).then_some(words));
        }
    }
    Some(())
}

/// The tokens of each item that is a test or exists only in tests, or `None` if `source` is not Rust.
fn tests_in(source: &str) -> Option<Vec<Vec<String>>> {
    let mut items = Vec::new();
    collect(source.parse().ok()?, false, MAX_DEPTH, &mut items)?;
    Some(items)
}

pub(super) fn compare(before: &str, after: &str) -> Inline {
    // What follows the first mark is all that can be compared of a file that is not Rust.
    let rest = |source: &str| source.find("test").map(|at| source[at..].to_owned());
    match (tests_in(before), tests_in(after)) {
        (Some(before), Some(after)) if before == after => Inline::Same,
        (Some(before), Some(after))
            if {
                let mut rest = after.iter();
                before.iter().all(|old| rest.any(|new| new == old))
            } =>
        {
            Inline::Added
        }
        (None, _) | (_, None) if rest(before) == rest(after) => Inline::Same,
        _ => Inline::Changed,
    }
}

/// The modules in other files that `source` declares for tests alone.
pub(super) fn test_modules(source: &str) -> Vec<String> {
    let declared = |item: Vec<String>| match item.as_slice() {
        [.., keyword, name, end] if keyword == "mod" && end == ";" => Some(name.clone()),
        _ => None,
    };
    tests_in(source).into_iter().flatten().filter_map(declared).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edits_to_tests_count() {
        let source = "fn a() -> u8 { 1 }\nmod m { #[test] fn t() { assert!(a() == 2); } }\n#[cfg(test)]\nmod helpers;\n\
                      #[cfg(all(test, unix))] mod tests { const S: &str = \"}\"; fn want() -> u8 { 3 } }\nfn z() -> Vec<u8> { vec![latest, 4] }";
        for (from, to, expected) in [
            ("{ 1 }", "{ 2 }", Inline::Same),
            ("4]", "5]", Inline::Same),
            ("fn want", "#[test] fn more() {} fn want", Inline::Added),
            ("#[test]", "#[test] // why\n", Inline::Same),
            ("== 2", "== 1", Inline::Changed),
            ("#[test]", "#[ignore] #[test]", Inline::Changed),
            ("{ 3 }", "{ 1 }", Inline::Changed),
            ("mod helpers", "mod others", Inline::Changed),
        ] {
            assert_eq!(compare(source, &source.replace(from, to)), expected, "{to}");
        }
        assert_eq!(test_modules(source), ["helpers"]);
        assert_eq!(tests_in(&format!("{}{}", "(".repeat(9999), ")".repeat(9999))), None);
    }
}
