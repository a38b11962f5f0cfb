//! Finds the lines in which two texts differ, in a time that grows with their length and no faster.

use std::ops::Range;

use gix::diff::blob::{Algorithm, Diff, InternedInput, Token};

/// Myers's algorithm slows down on long texts whose lines keep repeating, so those are compared this many lines at a time.
const WINDOW: usize = 4096;
/// A text repeats itself if its lines stand in it this often, on average.
const REPEATS: usize = 16;
/// The fewest lines in a block, so that two are not alike by chance. On average it has twice as many.
const BLOCK: usize = 32;

/// Lines of the old text, and those of the new that take their place. They count from 0.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Replacement {
    pub before: Range<u32>,
    pub after: Range<u32>,
}

pub(crate) fn replacements(old: &[u8], new: &[u8]) -> Vec<Replacement> {
    let input = InternedInput::new(old, new);
    if repeats_itself(&input) {
        return by_blocks(&input);
    }
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    hunks_of(&diff)
}

fn repeats_itself<T>(input: &InternedInput<T>) -> bool {
    let length = input.before.len().min(input.after.len());
    length > 2 * WINDOW && length > REPEATS * input.interner.num_tokens() as usize
}

fn hunks_of(diff: &Diff) -> Vec<Replacement> {
    diff.hunks().map(|hunk| Replacement { before: hunk.before, after: hunk.after }).collect()
}

/// Compares blocks of lines first, which repeat far less than lines do, and then the lines of the blocks that differ.
/// So the two texts stay aligned, however much was added or removed.
fn by_blocks(lines: &InternedInput<&[u8]>) -> Vec<Replacement> {
    let (old_starts, new_starts) = (block_starts(&lines.before), block_starts(&lines.after));
    let mut blocks = InternedInput::<&[Token]>::default();
    blocks.update_before(old_starts.windows(2).map(|ends| &lines.before[ends[0]..ends[1]]));
    blocks.update_after(new_starts.windows(2).map(|ends| &lines.after[ends[0]..ends[1]]));
    let differing = if repeats_itself(&blocks) {
        window_by_window(&blocks.before, &blocks.after, blocks.interner.num_tokens())
    } else {
        hunks_of(&Diff::compute(Algorithm::Myers, &blocks))
    };

    let mut found = Vec::new();
    for Replacement { before, after } in differing {
        let old = old_starts[before.start as usize]..old_starts[before.end as usize];
        let new = new_starts[after.start as usize]..new_starts[after.end as usize];
        let moved = |range: Range<u32>, by: usize| range.start + by as u32..range.end + by as u32;
        let within =
            window_by_window(&lines.before[old.clone()], &lines.after[new.clone()], lines.interner.num_tokens());
        found.extend(
            within
                .into_iter()
                .map(|it| Replacement { before: moved(it.before, old.start), after: moved(it.after, new.start) }),
        );
    }
    found
}

/// Where each block starts, and where the last one ends. That goes by the 64 lines before, so after an edit the starts soon agree again.
fn block_starts(lines: &[Token]) -> Vec<usize> {
    const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;
    let (mut starts, mut hash) = (vec![0], 0_u64);
    for (index, line) in lines.iter().enumerate() {
        hash = (hash << 1).wrapping_add((u64::from(line.0) + 1).wrapping_mul(SCATTER).rotate_left(29));
        let is_long_enough = index + 1 >= starts[starts.len() - 1] + BLOCK;
        if (is_long_enough && hash.wrapping_mul(SCATTER) < u64::MAX / BLOCK as u64) || index + 1 == lines.len() {
            starts.push(index + 1);
        }
    }
    starts
}

/// Of each window only the first half is taken, since the rest may match better with what follows it.
fn window_by_window(before: &[Token], after: &[Token], distinct: u32) -> Vec<Replacement> {
    let common_end = before.iter().rev().zip(after.iter().rev()).take_while(|(old, new)| old == new).count();
    let (before, after) = (&before[..before.len() - common_end], &after[..after.len() - common_end]);
    let (mut found, mut diff) = (Vec::<Replacement>::new(), Diff::default());
    let common_start = before.iter().zip(after).take_while(|(old, new)| old == new).count();
    let (mut old, mut new) = (common_start, common_start);
    while old < before.len() || new < after.len() {
        let (old_end, new_end) = (before.len().min(old + WINDOW), after.len().min(new + WINDOW));
        diff.compute_with(Algorithm::Myers, &before[old..old_end], &after[new..new_end], distinct);
        let taken = if (old_end, new_end) == (before.len(), after.len()) { usize::MAX } else { WINDOW / 2 };
        let (old_start, new_start) = (old, new);
        while (old < old_end || new < new_end) && (old - old_start).max(new - new_start) < taken {
            let is_removed = old < old_end && diff.is_removed((old - old_start) as u32);
            let is_added = new < new_end && diff.is_added((new - new_start) as u32);
            if !is_removed && !is_added {
                (old, new) = (old + 1, new + 1);
                continue;
            }
            if found.last().is_none_or(|last| (last.before.end, last.after.end) != (old as u32, new as u32)) {
                found.push(Replacement { before: old as u32..old as u32, after: new as u32..new as u32 });
            }
            (old, new) = (old + usize::from(is_removed), new + usize::from(is_added));
            let last = found.last_mut().expect("one was pushed");
            (last.before.end, last.after.end) = (old as u32, new as u32);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lines of five kinds, in an order that follows from `seed`.
    fn rows(seed: u64, count: usize) -> Vec<String> {
        let states = std::iter::successors(Some(seed), |state| Some(state.wrapping_mul(6_364_136_223_846_793_005) + 1));
        states.map(|state| format!("{}\n", (state >> 33) % 5)).take(count).collect()
    }

    /// How many lines the replacements remove and add, once they are seen to turn `old` into `new`.
    fn changed(old: &[String], new: &[String]) -> (usize, usize) {
        let found = replacements(old.concat().as_bytes(), new.concat().as_bytes());
        let (mut result, mut done) = (Vec::new(), 0);
        for Replacement { before, after } in &found {
            result.extend_from_slice(&old[done..before.start as usize]);
            result.extend_from_slice(&new[after.start as usize..after.end as usize]);
            done = before.end as usize;
        }
        assert!([&result, &old[done..]].concat() == new);
        (found.iter().map(|it| it.before.len()).sum(), found.iter().map(|it| it.after.len()).sum())
    }

    #[test]
    fn long_texts_of_few_distinct_lines_get_a_true_diff_and_small_edits_stay_small() {
        let old = rows(1, 20_000);
        assert!(changed(&old, &rows(2, 23_000)).0 < 10_000);
        assert_eq!(changed(&old, &old), (0, 0));
        let edited =
            [&old[..100], &rows(3, 7), &old[100..9000], &old[9040..19_000], &rows(4, 1), &old[19_000..]].concat();
        assert_eq!(changed(&old, &edited), (40, 8));
        assert_eq!(changed(&old, &[&old[..5000], &rows(5, 9000), &old[5000..]].concat()), (0, 9000));
        for removed in [100, 1500, 2500, 5000] {
            let new = [&old[..1000], &old[1000 + removed..19_999], &["end\n".to_owned()]].concat();
            assert_eq!(changed(&old, &new), (removed + 1, 1));
        }
        let alike = vec!["0\n".to_owned(); 20_000];
        assert_eq!(changed(&alike, &[&alike[..7000], &["1\n".to_owned()], &alike[7000..]].concat()), (0, 1));
    }
}
