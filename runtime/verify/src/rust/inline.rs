//! Finds the tests that live inside a Rust source file.

use proc_macro2::{Delimiter, TokenStream, TokenTree};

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

fn collect(tokens: TokenStream, depth: usize, items: &mut Vec<Vec<String>>) -> Option<()> {
    let (mut item, mut is_test) = (Vec::new(), false);
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        let is_mark = |token: Option<&TokenTree>, marks: &str| matches!(token, Some(TokenTree::Punct(mark)) if marks.contains(mark.as_char()));
        let mut ends = is_mark(Some(&token), ";");
        match &token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket && is_mark(item.last(), "#!") => {
                let mut words = Vec::new();
                flatten(group.stream(), depth, &mut words)?;
                if words.iter().any(|word| !word.starts_with('"') && word.contains("test") || word == "quickcheck") {
                    is_test = true;
                    // An inner attribute covers all that follows.
                    if is_mark(item.last(), "!") && words.first().is_some_and(|word| word == "cfg") {
                        item.extend(tokens.by_ref());
                    }
                    ends = is_mark(item.last(), "!");
                }
            }
            TokenTree::Group(group) => {
                ends = group.delimiter() == Delimiter::Brace;
                if !is_test {
                    collect(group.stream(), depth.checked_sub(1)?, items)?;
                }
            }
            _ => {}
        }
        item.push(token);
        if (ends || tokens.peek().is_none()) && std::mem::take(&mut is_test) {
            let mut words = Vec::new();
            flatten(item.drain(..), depth, &mut words)?;
            items.push(words);
        } else if ends {
            item.clear();
        }
    }
    Some(())
}

/// The tokens of each item that is a test or exists only in tests, or `None` if `source` is not Rust.
pub(super) fn tests_in(source: &str) -> Option<Vec<Vec<String>>> {
    let mut items = Vec::new();
    collect(source.parse().ok()?, MAX_DEPTH, &mut items)?;
    Some(items)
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
                      #[cfg(all(test, unix))] mod tests { const S: &str = \"}\"; fn want() -> u8 { 3 } }\nfn z() -> u8 { 4 }";
        for (from, to, counts) in [
            ("{ 1 }", "{ 2 }", false),
            ("{ 4 }", "{ 5 }", false),
            ("#[test]", "#[test] // why\n", false),
            ("== 2", "== 1", true),
            ("#[test]", "#[ignore] #[test]", true),
            ("{ 3 }", "{ 1 }", true),
            ("mod helpers", "mod others", true),
        ] {
            assert_eq!(tests_in(source) != tests_in(&source.replace(from, to)), counts, "{to}");
        }
        assert_eq!(test_modules(source), ["helpers"]);
        assert_eq!(tests_in(&format!("{}{}", "(".repeat(9999), ")".repeat(9999))), None);
    }
}
