//! Finds the files from which a chain of mere names leads to a patch.
//!
//! It knows no rules of import, and so is a second opinion beside `reach`: a file leads to another if its text has that
//! file's name as a word. That also finds imports by strings, in doctests, in settings, and through unknown search paths.

use std::collections::{BTreeSet, HashMap, HashSet};

use palisade_syntax::Language;

use crate::paths::{file_name, folder_of};

/// Files that are imported by the name of their folder.
const FOLDER_MODULES: [&str; 5] = ["__init__", "index", "lib", "main", "mod"];

/// Which files have the name of which others in their text.
pub(super) struct Mentions<'a> {
    language: Language,
    by_name: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Mentions<'a> {
    /// `texts` has the path and the text of each file that may be a link in a chain.
    pub(super) fn new(language: Language, texts: &'a HashMap<&'a str, String>) -> Self {
        let names: HashSet<&str> = texts.keys().filter_map(|path| name_of(language, path)).collect();
        let mut by_name = HashMap::<&str, Vec<&str>>::new();
        for (path, text) in texts {
            let mentioned: HashSet<&str> = words(text).filter(|word| names.contains(word)).collect();
            for name in mentioned {
                by_name.entry(name).or_default().push(path);
            }
        }
        Self { language, by_name }
    }

    /// The files `targets`, and all that lead to them. No chain goes on through a file for which `is_end` holds.
    pub(super) fn leading_to(&self, targets: &[&'a str], is_end: impl Fn(&str) -> bool) -> BTreeSet<&'a str> {
        let (mut found, mut pending) = (BTreeSet::from_iter(targets.iter().copied()), targets.to_vec());
        while let Some(path) = pending.pop() {
            let name = name_of(self.language, path).filter(|_| !is_end(path));
            let mentioning = name.and_then(|name| self.by_name.get(name)).into_iter().flatten();
            pending.extend(mentioning.filter(|path| found.insert(path)));
        }
        found
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|word| !word.is_empty())
}

/// The longest word of the name by which code refers to the file at `path`.
fn name_of(language: Language, path: &str) -> Option<&str> {
    let stem = file_name(path).trim_start_matches('.').split('.').next()?;
    let goes_by_folder = FOLDER_MODULES.contains(&stem) || (language == Language::Go && path.ends_with(".go"));
    words(if goes_by_folder { file_name(folder_of(path)) } else { stem }).max_by_key(|word| word.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_goes_through_any_text_and_ends_at_a_test() {
        let files = [
            ("shop/sales-tax.js", ""),
            ("cart/index.js", "load(`${root}/sales-tax`)"),
            ("logging.json", r#"{ "class": "cart.Formatter" }"#),
            ("log.test.js", "read('logging.json')"),
            ("uses_log.js", "log"),
            ("other.js", "sales_tax carts index"),
        ];
        let texts = files.into_iter().map(|(path, text)| (path, text.to_owned())).collect();
        let found = Mentions::new(Language::JavaScript, &texts)
            .leading_to(&["shop/sales-tax.js"], |path| path.contains("test"));
        assert_eq!(Vec::from_iter(found), ["cart/index.js", "log.test.js", "logging.json", "shop/sales-tax.js"]);
    }
}
