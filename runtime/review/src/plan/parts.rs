//! Splits a change into parts that fit a model's context: related files together, riskiest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use palisade_change::{ChangedFile, LineKind};

use super::paths;

/// A longer line goes on in further rows, so that any file can be split.
const MAX_ROW: usize = 400;

/// Some or all of one file's diff, as a model is shown it.
#[derive(Debug, Clone)]
pub(crate) struct Piece {
    /// Its index among the change's files.
    pub file: usize,
    pub text: String,
}

/// What one reviewer reads in one conversation.
#[derive(Debug, Clone, Default)]
pub(crate) struct Part {
    pub pieces: Vec<Piece>,
}

impl Part {
    pub(crate) fn bytes(&self) -> usize {
        self.pieces.iter().map(|piece| piece.text.len()).sum()
    }

    /// Parts of about half its size, for a model whose context was smaller than it was said to be.
    pub(crate) fn halved(&self) -> Vec<Self> {
        let budget = self.bytes() / 2 + MAX_ROW;
        pack(vec![self.pieces.iter().flat_map(|piece| cut(piece.file, &piece.text, budget)).collect()], budget)
    }
}

/// A file's diff. Every row starts with a marker of ours, so no content can pose as a heading.
pub(crate) fn render(file: &ChangedFile) -> String {
    let mut text = format!("## {:?}", file.path);
    match (&file.old, &file.new, &file.old_path) {
        (None, ..) => text += " (new)",
        (_, None, _) => text += " (deleted)",
        (_, _, Some(old)) => text += &format!(" (was {old:?})"),
        _ => {}
    }
    for hunk in &file.hunks {
        text += "\n@@";
        for line in &hunk.lines {
            let mut marker = match line.kind {
                LineKind::Context => format!(" {}", line.number),
                LineKind::Added => format!("+{}", line.number),
                LineKind::Removed if file.new.is_none() => format!("-{}", line.number),
                LineKind::Removed => "-".to_owned(),
            };
            let visible = line.text.replace('\r', "\\r").replace(['\u{85}', '\u{2028}', '\u{2029}'], "\u{fffd}");
            let mut rest = visible.as_str();
            loop {
                let row;
                (row, rest) = rest.split_at(rest.floor_char_boundary(MAX_ROW));
                text += &format!("\n{marker}|{row}");
                if rest.is_empty() {
                    break;
                }
                marker = "...".into();
            }
        }
    }
    text + "\n"
}

/// Splits `files`, each with its index and whether it is sensitive, into parts of up to `budget` bytes.
pub(crate) fn split(files: &[(usize, &ChangedFile, bool)], budget: usize) -> Vec<Part> {
    let dir = |path: &'_ str| path.rsplit_once('/').map_or("", |(dir, _)| dir).to_owned();
    let homes: HashMap<String, String> = files
        .iter()
        .filter(|(_, file, _)| paths::is_code(&file.path))
        .map(|(_, file, _)| (paths::subject(&file.path), dir(&file.path)))
        .collect();
    let mut groups: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (index, file, sensitive) in files {
        let (subject, is_test) = (paths::subject(&file.path), paths::is_test(&file.path));
        let home = homes.get(&subject).filter(|_| is_test).cloned().unwrap_or_else(|| dir(&file.path));
        let risk =
            [!paths::is_prose(&file.path), paths::is_code(&file.path), paths::is_migration(&file.path), *sensitive]
                .iter()
                .rposition(|holds| *holds);
        groups.entry(home).or_default().push((risk, subject, is_test, *index, *file));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.iter().map(|(risk, ..)| *risk).max()));
    let pieces = groups.into_iter().map(|mut group| {
        // A test goes with its subject. Of equal keys, a map keeps the last: the highest risk.
        group.sort_by_key(|(risk, ..)| *risk);
        let risks: HashMap<_, _> = group.iter().map(|(risk, subject, ..)| (subject.clone(), *risk)).collect();
        group.sort_by_cached_key(|(_, subject, is_test, index, _)| {
            (Reverse(risks[subject]), subject.clone(), *is_test, *index)
        });
        group.into_iter().flat_map(|(_, _, _, index, file)| cut(index, &render(file), budget)).collect()
    });
    pack(pieces.collect(), budget)
}

/// Cuts one file's text between rows, and repeats its heading over each piece.
fn cut(file: usize, text: &str, budget: usize) -> Vec<Piece> {
    const CONTINUED: &str = " (one piece of a longer diff)";
    if text.len() <= budget {
        return vec![Piece { file, text: text.to_owned() }];
    }
    let (heading, rows) = text.split_once('\n').unwrap_or((text, ""));
    let heading = format!("{}{CONTINUED}\n", heading.trim_end_matches(CONTINUED));
    let mut pieces: Vec<Piece> = Vec::new();
    for row in rows.split_inclusive('\n') {
        match pieces.last_mut() {
            Some(piece) if piece.text.len() + row.len() <= budget => piece.text += row,
            _ => pieces.push(Piece { file, text: format!("{heading}{row}") }),
        }
    }
    pieces
}

fn pack(groups: Vec<Vec<Piece>>, budget: usize) -> Vec<Part> {
    let (mut parts, mut used): (Vec<Part>, usize) = (Vec::new(), 0);
    for group in groups {
        // A group that fits in one part is kept whole.
        let size: usize = group.iter().map(|piece| piece.text.len()).sum();
        let mut start_anew = used + size > budget && size <= budget;
        for piece in group {
            if std::mem::take(&mut start_anew) || parts.is_empty() || used + piece.text.len() > budget {
                parts.push(Part::default());
                used = 0;
            }
            used += piece.text.len();
            parts.last_mut().expect("one was pushed").pieces.push(piece);
        }
    }
    parts
}
