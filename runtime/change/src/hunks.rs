//! Diffs two versions of a file by lines, and groups the changed lines into hunks.
//!
//! The text of a hunk always has credentials masked.

use std::ops::Range;

use gix::bstr::ByteSlice;
use palisade_secrets::mask_bytes;

use crate::line_diff::replacements;

/// The unchanged lines that are shown on each side of a change.
const CONTEXT: u32 = 3;

/// What became of a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    /// It is in both versions.
    Context,
    /// It is only in the head.
    Added,
    /// It is only in the base.
    Removed,
}

/// One line of a hunk.
#[derive(Debug, Clone)]
pub struct Line {
    /// What became of it.
    pub kind: LineKind,
    /// Its number in the head or, if it was removed, in the base.
    pub number: u32,
    /// Its text without the line ending, and with credentials masked.
    pub text: String,
}

/// Neighbouring changed lines with their context.
#[derive(Debug, Clone)]
pub struct Hunk {
    /// The lines of the head that it spans, from 1.
    pub head: Range<u32>,
    /// Its lines in order.
    pub lines: Vec<Line>,
}

/// The hunks from `old` to `new`, for text that is derived from files, such as a notebook's cells.
pub fn diff_texts(old: &str, new: &str) -> Vec<Hunk> {
    between(old.as_bytes(), new.as_bytes())
}

/// The hunks from `old` to `new`.
///
/// The real contents are compared, and only the text is taken from the masked ones. A change that
/// swaps one credential for another would vanish from a diff of masked contents.
pub(crate) fn between(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let mut edits = replacements(old, new).into_iter().peekable();
    let (old, new) = (mask_bytes(old), mask_bytes(new));
    let (old, new): (Vec<&[u8]>, Vec<&[u8]>) = (old.lines().collect(), new.lines().collect());
    let push = |hunk: &mut Hunk, kind, range: Range<u32>| {
        let side = if kind == LineKind::Removed { &old } else { &new };
        hunk.lines.extend(range.clone().map(|index| Line {
            kind,
            number: index + 1,
            text: side[index as usize].to_str_lossy().into_owned(),
        }));
        if kind != LineKind::Removed {
            hunk.head.end = range.end + 1;
        }
    };
    let mut hunks: Vec<Hunk> = Vec::new();
    let mut continues = false;
    while let Some(edit) = edits.next() {
        if !continues {
            let start = edit.after.start.saturating_sub(CONTEXT);
            let mut hunk = Hunk { head: start + 1..start + 1, lines: Vec::new() };
            push(&mut hunk, LineKind::Context, start..edit.after.start);
            hunks.push(hunk);
        }
        let hunk = hunks.last_mut().expect("one was pushed");
        push(hunk, LineKind::Removed, edit.before.clone());
        push(hunk, LineKind::Added, edit.after.clone());
        // The next edit joins this hunk if their contexts would touch.
        let next = edits.peek().map(|next| next.after.start).filter(|start| start - edit.after.end <= 2 * CONTEXT);
        continues = next.is_some();
        push(hunk, LineKind::Context, edit.after.end..next.unwrap_or((edit.after.end + CONTEXT).min(new.len() as u32)));
    }
    hunks
}
