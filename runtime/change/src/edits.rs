//! The edits between two versions of a file, and where lines of the later one stood in the earlier.

use std::ops::Range;

use crate::line_diff::replacements;

/// One run of lines that takes the place of another. Lines count from 1, and either run may be empty.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    /// The lines that it removes.
    pub old: Range<u32>,
    /// The lines that it adds.
    pub new: Range<u32>,
}

impl Edit {
    /// Whether it wrote any of these `lines` of the later version, or removed lines among or beside them.
    pub fn touches(&self, lines: &Range<u32>) -> bool {
        if self.new.is_empty() {
            (lines.start..=lines.end).contains(&self.new.start)
        } else {
            self.new.start < lines.end && lines.start < self.new.end
        }
    }
}

/// The edits from `old` to `new`, in order.
pub fn edits_between(old: &[u8], new: &[u8]) -> Vec<Edit> {
    let from_one = |lines: Range<u32>| lines.start + 1..lines.end + 1;
    replacements(old, new)
        .into_iter()
        .map(|hunk| Edit { old: from_one(hunk.before), new: from_one(hunk.after) })
        .collect()
}

/// The lines that stood in the place of `lines` before `edits`. They take in all that an edit among them removed.
pub fn lines_before(edits: &[Edit], lines: &Range<u32>) -> Range<u32> {
    let moved = |line: u32| match edits.iter().rfind(|edit| edit.new.end <= line) {
        Some(edit) => edit.old.end.saturating_add(line - edit.new.end),
        None => line,
    };
    let touching: Vec<&Edit> = edits.iter().filter(|edit| edit.touches(lines)).collect();
    let start = match touching.first() {
        Some(edit) if edit.new.start <= lines.start => edit.old.start,
        _ => moved(lines.start),
    };
    let end = match (touching.last(), edits.iter().find(|edit| edit.new.start == lines.end)) {
        (Some(edit), _) if edit.new.end >= lines.end => edit.old.end,
        (_, Some(next)) => next.old.start,
        _ => moved(lines.end),
    };
    start..end.max(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_followed_back_through_edits() {
        let text = |letters: &str| letters.chars().flat_map(|letter| [letter as u8, b'\n']).collect::<Vec<u8>>();
        for (old, new, lines, expected) in [
            ("abc", "abc", 2..3, 2..3),
            ("abc", "XYabc", 4..5, 2..3),
            ("abc", "aXYc", 2..3, 2..3),
            ("abc", "aXbc", 2..3, 2..2),
            ("abc", "abXc", 2..3, 2..3),
            ("abcd", "ad", 2..2, 2..4),
            ("abcde", "aXcYe", 2..5, 2..5),
            ("abcde", "Xabcd", 2..4, 1..3),
        ] {
            assert_eq!(lines_before(&edits_between(&text(old), &text(new)), &lines), expected, "{old} to {new}");
        }
    }
}
