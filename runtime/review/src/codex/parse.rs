//! Reads rules from Markdown: a heading `ID: title`, a list of `key: value`, then the rule's text.
//!
//! No rule is lost in silence. Each line that sets a key ends up in a rule, or is named in a
//! mistake or a note.

use std::ops::Range;

use palisade_agent::{Pattern, Rule};
use palisade_policy::toml_file::{self, Mistake};
use palisade_report::Severity;
use pulldown_cmark::{Event, Parser, Tag};

use super::typing::{self, KEYS};
use crate::path_list;

const EXAMPLE: &str =
    "a rule is a heading such as `## SEC-1: Title` over a list that has `- level: MUST` or `- level: SHOULD`";
/// Finding the line of a mistake takes a pass over the file, so a file is given up after this many.
const MAX_MISTAKES: usize = 100;

/// What one file holds.
#[derive(Default)]
pub(super) struct Parsed {
    /// The rules that have no mistake.
    pub rules: Vec<Rule>,
    /// The first mistake.
    pub mistake: Option<Mistake>,
    pub notes: Vec<String>,
}

/// A heading, and the list items under it that set keys.
struct Section {
    heading: Range<usize>,
    depth: usize,
    title: String,
    items: Vec<Item>,
    /// Where its text has items that start like a key, and were taken for prose.
    doubtful_items: Vec<usize>,
    end: usize,
}

impl Section {
    /// Its id and the rest of its heading, if that has the form of a rule's.
    fn id(&self) -> Option<(&str, &str)> {
        let is_id = |id: &str| !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        self.title.split_once(':').filter(|(id, _)| is_id(id))
    }

    /// Whether it is a heading such as "Background" or "Note: read this", which needs no keys.
    fn holds_no_rule(&self) -> bool {
        self.items.is_empty() && !self.id().is_some_and(|(id, _)| id.contains(|c: char| c.is_ascii_digit()))
    }

    /// Whether it stands within the text of the rule `previous`, which can have headings of its own.
    fn continues(&self, previous: &Self, text: &str) -> bool {
        // A line of dashes right under a paragraph makes that a heading, where a divider was meant.
        let written = text[self.heading.clone()].trim();
        let is_underlined = written.ends_with("--") && !written.starts_with('#');
        (is_underlined || self.depth > previous.depth)
            && previous.items.iter().take(KEYS.len()).any(|item| item.key() == "level")
    }
}

#[derive(Default)]
struct Item {
    range: Range<usize>,
    text: String,
    code: Vec<String>,
}

impl Item {
    fn key(&self) -> String {
        self.text.split(':').next().unwrap_or_default().trim().to_lowercase()
    }

    fn plain_value(&self) -> &str {
        self.text
            .split_once(':')
            .map_or("", |(_, value)| value.trim_matches(|c: char| c.is_whitespace() || ",.".contains(c)))
    }

    fn word(&self) -> String {
        format!("{}{}", self.plain_value(), self.code.concat()).to_lowercase()
    }

    /// Whether it sets a key, although it stands apart from the rule's first list. A rule's text
    /// can have items such as "Pattern: a builder for each request".
    fn sets_a_key(&self) -> bool {
        let (key, is_all_code) = (self.key(), self.plain_value().is_empty() && !self.code.is_empty());
        if !self.text.contains(':') {
            return false;
        }
        if KEYS.contains(&key.as_str()) {
            let is_bare_value = ["pattern", "paths"].contains(&key.as_str())
                && self.text.starts_with(&key)
                && self.code.is_empty()
                && self.plain_value().split_whitespace().count() == 1;
            return is_all_code || is_bare_value || typing::is_setting(&format!("- {key}: {}", self.word()));
        }
        let is_misspelt = KEYS.iter().any(|known| strsim::damerau_levenshtein(known, &key) == 1);
        is_all_code && self.text.starts_with(&key) && (is_misspelt || key.starts_with("regex"))
    }

    /// Whether it has a key's name, and either writes that in lower case or has code as a value would.
    fn starts_like_a_key(&self) -> bool {
        let key = self.key();
        self.text.contains(':')
            && KEYS.contains(&key.as_str())
            && (self.text.starts_with(&key) || !self.code.is_empty())
    }
}

pub(super) fn file(name: &str, text: &str) -> Parsed {
    let text = &match typing::tidy(name, text) {
        Ok(text) => text,
        Err(mistake) => return Parsed { mistake: Some(mistake), ..Parsed::default() },
    };
    let sections = sections(text);
    let (mut rules, mut mistakes) = (Vec::new(), Vec::new());
    for section in sections.iter().filter(|section| !section.holds_no_rule()) {
        let read = match section.id() {
            Some((id, title)) if !section.items.is_empty() => rule(name, text, section, id, title.trim()),
            _ => Err(Mistake::at(name, text, section.heading.start, EXAMPLE)),
        };
        match read {
            Ok(rule) => rules.push(rule),
            Err(_) if mistakes.len() == MAX_MISTAKES => break,
            Err(mistake) => mistakes.push(mistake),
        }
    }
    let read: Vec<Range<usize>> =
        sections.iter().flat_map(|section| &section.items).map(|item| item.range.clone()).collect();
    let doubtful = sections.iter().flat_map(|section| &section.doubtful_items).take(MAX_MISTAKES);
    let as_text = "this item was read as the rule's text; to set a key, give only its value, in backticks";
    let mut notes: Vec<String> = doubtful.map(|at| Mistake::at(name, text, *at, as_text).to_string()).collect();
    match typing::check_unread(name, text, &read) {
        Ok(note) => notes.extend(note),
        Err(mistake) => mistakes.push(mistake),
    }
    // A file that silently gave no rules would pass every change.
    if rules.is_empty() && !text.trim().is_empty() {
        mistakes.push(Mistake::new(name, format!("it holds no rule; {EXAMPLE}")));
    }
    Parsed { rules, mistake: mistakes.into_iter().next(), notes }
}

fn sections(text: &str) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    let mut events = Parser::new(text).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(tag) = event else { continue };
        let (title, items) = contents(&mut events, matches!(tag, Tag::Heading { .. }));
        match (tag, sections.last_mut()) {
            (Tag::Heading { level, .. }, previous) => {
                let section = Section {
                    heading: range,
                    depth: level as usize,
                    title,
                    items: Vec::new(),
                    doubtful_items: Vec::new(),
                    end: text.len(),
                };
                if let Some(previous) = previous {
                    if section.id().is_none() && section.continues(previous, text) {
                        continue;
                    }
                    previous.end = section.heading.start;
                }
                sections.push(section);
            }
            (Tag::List(_), Some(section)) => {
                if !section.items.is_empty() {
                    let (keys, prose): (Vec<Item>, Vec<Item>) = items.into_iter().partition(Item::sets_a_key);
                    section.items.extend(keys);
                    let doubtful = prose.iter().filter(|item| item.starts_like_a_key());
                    section.doubtful_items.extend(doubtful.map(|item| item.range.start));
                } else if items.iter().any(|item| KEYS.contains(&item.key().as_str())) {
                    section.items = items;
                }
            }
            _ => {}
        }
    }
    // A heading such as "Note: why" is known not to be a rule's only once it has turned out to have no keys.
    sections.dedup_by(|section, previous| {
        let is_its_text = section.holds_no_rule() && section.continues(previous, text);
        if is_its_text {
            previous.end = section.end;
        }
        is_its_text
    });
    sections
}

/// Reads to the end of the block that has just started. Returns its own text, and its list items.
fn contents<'a>(events: &mut impl Iterator<Item = (Event<'a>, Range<usize>)>, is_heading: bool) -> (String, Vec<Item>) {
    let (mut depth, mut own, mut items) = (1, Item::default(), Vec::new());
    while depth > 0
        && let Some((event, range)) = events.next()
    {
        let item = items.last_mut().unwrap_or(&mut own);
        match event {
            Event::Text(words) => item.text += &words,
            Event::Code(code) if is_heading => item.text += &format!("`{code}`"),
            Event::Code(code) => item.code.push(code.into_string()),
            Event::Start(tag) => {
                if tag == Tag::Item && depth == 1 {
                    items.push(Item { range, ..Item::default() });
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    (own.text, items)
}

/// All of a section but its heading and its keys.
fn prose(text: &str, section: &Section) -> String {
    let (mut passages, mut from) = (Vec::new(), section.heading.end);
    for item in &section.items {
        passages.extend(text.get(from..item.range.start));
        from = item.range.end;
    }
    passages.extend(text.get(from..section.end));
    passages.into_iter().map(str::trim).filter(|passage| !passage.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn rule(file: &str, text: &str, section: &Section, id: &str, title: &str) -> Result<Rule, Mistake> {
    let (mut level, mut severity, mut seen) = (None, None, Vec::new());
    let mut rule = Rule {
        id: id.to_owned(),
        title: if title.is_empty() { id } else { title }.to_owned(),
        text: prose(text, section),
        mandatory: false,
        severity: Severity::Suggestion,
        paths: None,
        except: None,
        pattern: None,
        rewrite: None,
    };
    for item in &section.items {
        let mistake = |message: String| Mistake::at(file, text, item.range.start, message);
        let key = item.key();
        // Outside backticks, Markdown would eat the asterisks and backslashes.
        let code = || match item.plain_value() {
            "" => Ok(item.code.clone()),
            _ => Err(mistake(format!("put the value of `{key}` in backticks"))),
        };
        let paths = || path_list::parse(&code()?).map(Some).map_err(|error| mistake(format!("`{key}` {error}")));
        match (key.as_str(), item.word().as_str()) {
            _ if seen.contains(&key) => return Err(mistake(format!("`{key}` is given twice"))),
            ("level", "must" | "must not") => level = Some(true),
            ("level", "should" | "should not") => level = Some(false),
            ("level", _) => return Err(mistake("`level` is MUST or SHOULD".into())),
            ("severity", word) => {
                severity = Some(
                    serde_json::from_value(word.into())
                        .map_err(|_| mistake("`severity` is critical, warning or suggestion".into()))?,
                )
            }
            ("paths", _) => rule.paths = paths()?,
            ("except", _) => rule.except = paths()?,
            ("pattern", _) => {
                let [pattern] = &code()?[..] else {
                    return Err(mistake("`pattern` takes one regular expression".into()));
                };
                let regex = Pattern::new(pattern);
                rule.pattern = Some(regex.map_err(|error| {
                    mistake(format!(
                        "the pattern is not valid: {}",
                        error.to_string().lines().last().unwrap_or_default()
                    ))
                })?);
            }
            ("rewrite", _) => rule.rewrite = Some(code()?.concat()),
            _ => return Err(mistake(toml_file::unknown("key", &key, &KEYS))),
        }
        seen.push(key);
    }
    let mistake = |message| Mistake::at(file, text, section.heading.start, message);
    if rule.rewrite.is_some() && rule.pattern.is_none() {
        return Err(mistake("a `rewrite` needs a `pattern`"));
    }
    rule.mandatory = level.ok_or_else(|| mistake(EXAMPLE))?;
    rule.severity = severity.unwrap_or(if rule.mandatory { Severity::Critical } else { Severity::Suggestion });
    Ok(rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "# Python\n\n## PY-1: Use `is`\n\n- level: MUST\n- paths: `*.py`, `bin/`\n- except: `tests`\n- pattern: `== None\\b`\n- rewrite: `is None`\n\nEquality can lie.\n\n```\n## X-1: not a rule\n```\n";

    const FIRST: &str = "## A-1: First\n\n- level: SHOULD\n\nIts text.\n\n";

    fn rules(name: &str, text: &str) -> Result<Vec<Rule>, Mistake> {
        let parsed = file(name, text);
        parsed.mistake.map_or(Ok(parsed.rules), Err)
    }

    #[test]
    fn a_later_rule_is_read_as_it_was_meant() {
        let clean = "## B-2: Second\n\n- level: MUST\n- paths: `shop/`, `*.{py,js}`\n- pattern: `x`\n\nWhy.\n";
        let expected = rules("f", clean).unwrap()[0].identity();
        for variant in [
            clean.replace("## ", "##\u{a0}"),
            clean.replace("## ", "## \u{a0}"),
            clean.replace("## ", "\u{feff}## "),
            clean.replace("## ", "##"),
            clean.replace("\n- ", "\n-"),
            clean.replace("\n- ", "\n-\u{a0}"),
            clean.replace("\n- ", "\n• "),
            clean.replace("level: ", "level:\u{a0}"),
            clean.replace('\n', "\r"),
            clean.replace(": ", "： "),
            clean.replace("`, `", ", "),
            clean.replace("`, `", " "),
            clean.replace("- pattern: `x`\n", "") + "\n- pattern: `x`\n",
            clean.replace("- pattern: `x`\n", "") + "- Pattern: `x`\n",
        ] {
            let read = rules("f", &format!("{FIRST}{variant}")).unwrap();
            assert_eq!((read.len(), read[read.len() - 1].identity()), (2, expected.clone()), "{variant}");
        }
        for between_dividers in [format!("{FIRST}---\n{clean}\n---\n"), format!("---\n{clean}\n---\n{FIRST}")] {
            assert_eq!(rules("f", &between_dividers).unwrap().len(), 2, "{between_dividers}");
        }
    }

    #[test]
    fn a_rule_keeps_all_of_its_text() {
        let text = "- Pattern: a builder for each request\n\n### Why\n\nBecause.\n---\n\n### Note: more\n\nAnd more.";
        let read = rules("f", &format!("{FIRST}{text}\n\n## Appendix\n\nOther words.\n")).unwrap();
        assert_eq!(read[0].text, format!("Its text.\n\n{text}"));
    }

    #[test]
    fn a_rule_that_would_be_lost_is_a_mistake_with_its_line() {
        let second = "## B-2: Second\n- level: MUST\n";
        for (rest, expected) in [
            (format!("```\ncode\n\n{second}"), "line 7: this code block"),
            (format!("```\ncode\n\n{second}\n```python\nx\n```\n"), "line 7: this code block"),
            (format!("```\ncode\n\n{second}\n```\nx\n```\n"), "line 7: this code block"),
            (format!("<!-- later\n\n{second}"), "line 10: this line sets a key"),
            (format!("<!-- later\n\n{second}\n<!-- note -->\n"), "line 7: this comment"),
            ("## Second\n\n| Level | MUST |\n".into(), "line 9: this line sets a key"),
            ("- regex: `x`\n".into(), "line 7: unknown key `regex`"),
            (format!("<details>\n{second}"), "line 9: this line sets a key"),
            ("    ## B-2: Second\n    - level: MUST\n".into(), "line 8: this line sets a key"),
            ("**B-2: Second**\n- level: MUST\n".into(), "line 8: `level` is given twice"),
            ("## Second\nLevel: MUST\n".into(), "line 8: this line sets a key"),
            ("pattern: `x`\n".into(), "line 7: this line sets a key"),
            ("- pattern: x\n".into(), "line 7: put the value of `pattern` in backticks"),
            ("- patern: `x`\n".into(), "line 7: unknown key `patern`"),
        ] {
            let parsed = file("f", &format!("{FIRST}{rest}"));
            let message = parsed.mistake.unwrap_or_else(|| panic!("no mistake in {rest}")).to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_rule_that_is_quoted_or_commented_out_is_no_mistake() {
        let second = "## B-2: Second\n- level: MUST\n";
        for (rest, notes) in [
            (format!("<!--\n{second}-->\n"), 0),
            (format!("```markdown\n{second}```\n"), 0),
            (format!("```\n{second}```\n"), 1),
            ("```\nnever closed\n".into(), 0),
            ("    level: must\n".into(), 0),
            ("- except: pass\n- pattern: a builder for each request\n".into(), 2),
            ("- Pattern: `eval` (calls only)\n".into(), 1),
        ] {
            let parsed = file("f", &format!("{FIRST}{rest}"));
            assert_eq!((parsed.rules.len(), parsed.mistake.is_none(), parsed.notes.len()), (1, true, notes), "{rest}");
        }
    }

    #[test]
    fn a_rule_reads_the_same_however_it_is_typed() {
        let [clean] = &rules("f", CLEAN).unwrap()[..] else { panic!() };
        assert_eq!(
            (clean.title.as_str(), clean.severity, clean.rewrite.as_deref()),
            ("Use `is`", Severity::Critical, Some("is None"))
        );
        assert!(clean.text.starts_with("Equality") && clean.pattern.as_ref().unwrap().is_match("x == None"));
        assert_eq!(
            ["a/b.py", "bin/x", "tests/b.py", "a.js"].map(|path| clean.covers(path)),
            [true, true, false, false]
        );
        for variant in [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace("- level: MUST", "- **Level:** must"),
            CLEAN.replace("\n- ", "\n\n* "),
            format!("---\nformat: 1\n---\n\n{CLEAN}\n\n"),
        ] {
            assert_eq!(rules("f", &variant).unwrap()[0].identity(), clean.identity(), "{variant}");
        }
    }

    #[test]
    fn mistakes_name_their_line() {
        for (from, to, expected) in [
            ("pattern:", "patern:", "line 8: unknown key `patern`; did you mean `pattern`?"),
            ("`== None\\b`", "== None", "line 8: put the value of `pattern` in backticks"),
            ("None\\b", "(", "line 8: the pattern is not valid"),
            ("MUST", "MAY", "line 5: `level` is MUST or SHOULD"),
            ("- level: MUST\n", "", "line 3: a rule is a heading"),
            ("PY-1: ", "", "line 3: a rule is a heading"),
            (CLEAN, "Be nice.", "it holds no rule"),
        ] {
            let message = rules("f", &CLEAN.replace(from, to)).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
