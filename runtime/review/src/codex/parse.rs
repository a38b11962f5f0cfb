//! Reads rules from Markdown: a heading `ID: title`, a list of `key: value`, then the rule's text.

use std::ops::Range;

use palisade_report::Severity;
use palisade_sandbox::policy::PathSet;
use palisade_sandbox::toml_file::{self, Mistake};
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::RegexBuilder;

use super::Rule;

const KEYS: [&str; 6] = ["level", "severity", "paths", "except", "pattern", "rewrite"];
const EXAMPLE: &str =
    "a rule is a heading such as `## SEC-1: Title` over a list that has `- level: MUST` or `- level: SHOULD`";

/// A heading, and the first list under it that sets any key.
struct Section {
    heading: Range<usize>,
    title: String,
    list: Range<usize>,
    items: Vec<Item>,
    end: usize,
}

#[derive(Default)]
struct Item {
    at: usize,
    text: String,
    code: Vec<String>,
}

impl Item {
    fn key(&self) -> String {
        self.text.split(':').next().unwrap_or_default().trim().to_lowercase()
    }

    fn plain_value(&self) -> &str {
        self.text.split_once(':').map_or("", |(_, value)| value.trim_matches([' ', ',', '.']))
    }

    fn word(&self) -> String {
        format!("{}{}", self.plain_value(), self.code.concat()).to_lowercase()
    }
}

pub(super) fn rules(file: &str, text: &str) -> Result<Vec<Rule>, Mistake> {
    let text = &text.replace("\r\n", "\n");
    let mut rules = Vec::new();
    for section in sections(file, text)? {
        let id = section
            .title
            .split_once(':')
            .filter(|(id, _)| id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) && !id.is_empty());
        match id {
            Some((id, title)) if !section.items.is_empty() => rules.push(rule(file, text, &section, id, title.trim())?),
            _ if section.items.is_empty() && !id.is_some_and(|(id, _)| id.contains(|c: char| c.is_ascii_digit())) => {}
            _ => return Err(Mistake::at(file, text, section.heading.start, EXAMPLE)),
        }
    }
    // A file that silently gave no rules would pass every change.
    if rules.is_empty() && !text.trim().is_empty() {
        Err(Mistake::new(file, format!("it holds no rule; {EXAMPLE}")))
    } else {
        Ok(rules)
    }
}

fn sections(file: &str, text: &str) -> Result<Vec<Section>, Mistake> {
    let mut sections: Vec<Section> = Vec::new();
    let mut events = Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let Event::Start(tag) = event else { continue };
        let mut depth = 1;
        let mut items = vec![Item::default()];
        let is_heading = matches!(tag, Tag::Heading { .. });
        while depth > 0
            && let Some((event, inner)) = events.next()
        {
            let item = items.last_mut().expect("it starts with one");
            match event {
                Event::Text(words) => item.text += &words,
                Event::Code(code) if is_heading => item.text += &format!("`{code}`"),
                Event::Code(code) => item.code.push(code.into_string()),
                Event::Start(inner_tag) => {
                    items.extend(
                        (inner_tag == Tag::Item && depth == 1).then(|| Item { at: inner.start, ..Item::default() }),
                    );
                    depth += 1;
                }
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        let first = items.remove(0);
        match (tag, sections.last_mut()) {
            (Tag::MetadataBlock(_), _) => {
                let format = first.text.lines().find_map(|line| line.strip_prefix("format:"));
                toml_file::check_format(file, format.map(|format| format.trim().parse().unwrap_or(0)))?;
            }
            (Tag::Heading { .. }, previous) => {
                previous.into_iter().for_each(|previous| previous.end = range.start);
                sections.push(Section {
                    list: range.end..range.end,
                    heading: range,
                    title: first.text,
                    items: Vec::new(),
                    end: text.len(),
                });
            }
            (Tag::List(_), Some(section))
                if section.items.is_empty() && items.iter().any(|item| KEYS.contains(&item.key().as_str())) =>
            {
                (section.list, section.items) = (range, items);
            }
            _ => {}
        }
    }
    Ok(sections)
}

fn rule(file: &str, text: &str, section: &Section, id: &str, title: &str) -> Result<Rule, Mistake> {
    let prose = [&text[section.heading.end..section.list.start], &text[section.list.end..section.end]]
        .map(str::trim)
        .join("\n\n");
    let (mut level, mut severity, mut seen) = (None, None, Vec::new());
    let mut rule = Rule {
        id: id.to_owned(),
        title: if title.is_empty() { id } else { title }.to_owned(),
        text: prose.trim().to_owned(),
        mandatory: false,
        severity: Severity::Suggestion,
        paths: None,
        except: None,
        pattern: None,
        rewrite: None,
    };
    for item in &section.items {
        let mistake = |message: String| Mistake::at(file, text, item.at, message);
        let key = item.key();
        // Outside backticks, Markdown would eat the asterisks and backslashes.
        let code = || match item.plain_value() {
            "" => Ok(item.code.clone()),
            _ => Err(mistake(format!("put the value of `{key}` in backticks"))),
        };
        let paths = || match code()? {
            patterns if patterns.is_empty() => Err(mistake(format!("`{key}` names no path"))),
            patterns => PathSet::try_from(patterns).map(Some).map_err(mistake),
        };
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
                let regex = RegexBuilder::new(pattern).size_limit(2 << 20).build();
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
