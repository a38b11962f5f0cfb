//! Line diffs.

use std::ops::Range;

use gix::bstr::ByteSlice;
use imara_diff::{Algorithm, Diff, InternedInput};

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

/// Diffs `old` and `new`, and takes the text from `shown`: the same two, masked. A change
/// that only swaps one credential for another would vanish from a diff of the masked ones.
pub(crate) fn hunks(old: &[u8], new: &[u8], shown: [&[u8]; 2]) -> Vec<Hunk> {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let [old, new] = shown.map(|text| text.lines().collect::<Vec<_>>());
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
    let mut edits = diff.hunks().peekable();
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
        let next = edits.peek().map(|next| next.after.start).filter(|start| start - edit.after.end <= 2 * CONTEXT);
        continues = next.is_some();
        push(hunk, LineKind::Context, edit.after.end..next.unwrap_or((edit.after.end + CONTEXT).min(new.len() as u32)));
    }
    hunks
}
