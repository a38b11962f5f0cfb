//! Re-review: what an earlier report has settled, and what must be read again.

use std::collections::{HashMap, HashSet};

use palisade_change::{Blob, Change, ChangedFile, View};
use palisade_report::{Basis, Coverage, Dropped, FileRecord, Finding, Report, Tier};

use crate::Result;
use crate::ledger::{Ledger, Site};

/// What stands of an earlier review.
pub(crate) struct Earlier {
    pub head: String,
    /// The files that are as they were, by index.
    pub settled: HashSet<usize>,
    /// For files that are not, what changed since, where the repository can tell.
    pub since: HashMap<usize, ChangedFile>,
    /// Findings whose lines, or those beside them, have changed, for their reviewers to look at again.
    pub reopened: Vec<Finding>,
}

fn same_blobs(record: &FileRecord, file: &ChangedFile) -> bool {
    record.base_blob == file.old.as_ref().map(Blob::id) && record.head_blob == file.new.as_ref().map(Blob::id)
}

/// For each file of the earlier report that is still in the change, its index now.
fn follow(report: &Report, change: &Change) -> HashMap<String, usize> {
    let mut by_path = HashMap::new();
    let mut by_blob = HashMap::new();
    for (index, file) in change.files.iter().enumerate() {
        by_path.entry(file.base_path()).or_insert(index);
        by_path.insert(&file.path, index);
        by_blob.extend(file.new.as_ref().map(|blob| (blob.id(), index)));
    }
    let find = |record: &FileRecord| {
        let by_name = [Some(&record.path), record.old_path.as_ref()]
            .into_iter()
            .flatten()
            .find_map(|path| by_path.get(path.as_str()));
        by_name.or_else(|| by_blob.get(record.head_blob.as_ref()?)).copied()
    };
    report.files.iter().filter_map(|record| Some((record.path.clone(), find(record)?))).collect()
}

/// Takes over the ids of `report` and, if it can be built on, its results. The error inside
/// says why it cannot.
pub(crate) fn take_over(
    report: &Report,
    change: &Change,
    view: &View,
    setup: &str,
    tier: Tier,
    ledger: &mut Ledger,
) -> Result<std::result::Result<Earlier, &'static str>> {
    let now = follow(report, change);
    let records: HashMap<&str, &FileRecord> =
        report.files.iter().map(|record| (record.path.as_str(), record)).collect();
    let moved = |finding: &Finding| {
        let path = now.get(&finding.path).map_or(&finding.path, |index| &change.files[*index].path).clone();
        Finding { path, ..finding.clone() }
    };
    let findings = report
        .findings
        .iter()
        .filter(|finding| now.contains_key(&finding.path) || !records.contains_key(finding.path.as_str()));
    let findings: Vec<Finding> = findings.map(moved).collect();
    findings.iter().for_each(|finding| ledger.inherit(finding));

    let obstacles = [
        (report.setup != setup, "it was made with other agents, models, rules or settings"),
        (!report.failures.is_empty(), "it was incomplete"),
        (report.tier < tier, "the change has grown into a higher tier"),
        // What was said of the other files may have rested on this one.
        (now.len() < report.files.len(), "a file has left the change"),
    ];
    if let Some((_, why)) = obstacles.into_iter().find(|(applies, _)| *applies) {
        return Ok(Err(why));
    }

    let mut earlier =
        Earlier { head: report.head.clone(), settled: HashSet::new(), since: HashMap::new(), reopened: Vec::new() };
    for (record, index) in report.files.iter().map(|record| (record, now[&record.path])) {
        let file = &change.files[index];
        let was_read = record.coverage == Coverage::Reviewed;
        if same_blobs(record, file) && record.path == file.path && (was_read || record.coverage == Coverage::Skipped) {
            earlier.settled.insert(index);
        } else if let Some(blob) =
            record.head_blob.as_ref().filter(|_| was_read && record.base_blob == file.old.as_ref().map(Blob::id))
        {
            earlier
                .since
                .extend(change.since(file, blob).filter(|since| !since.hunks.is_empty()).map(|since| (index, since)));
        }
    }
    for mut finding in findings.into_iter().filter(|finding| finding.basis == Basis::Opinion) {
        match Site::open(change, view, &finding.path)? {
            Some(site) if relocate(&site, &mut finding) => {
                site.locate(change, &mut finding);
                ledger.add(finding, Vec::new(), true);
            }
            _ => {
                earlier.settled.retain(|index| change.files[*index].path != finding.path);
                earlier.since.retain(|index, _| change.files[*index].path != finding.path);
                earlier.reopened.push(finding);
            }
        }
    }
    // What was dropped stays on record, unless its file is read again.
    let is_settled = |dropped: &&Dropped| {
        now.get(&dropped.finding.path).map_or(!earlier.settled.is_empty(), |index| earlier.settled.contains(index))
    };
    ledger.dropped.extend(report.dropped.iter().filter(is_settled).cloned());
    Ok(Ok(earlier))
}

/// Moves a finding to the nearest place where its excerpt still stands. A fix is often a line
/// beside the fault, so the lines around it must be as they were too.
fn relocate(site: &Site, finding: &mut Finding) -> bool {
    let Some(excerpt) = &finding.excerpt else { return site.lines.is_empty() };
    let stands_at = |start: &u32| {
        (*start..).zip(&excerpt.lines).all(|(number, line)| site.shown_line(number).as_ref() == Some(line))
    };
    let length = site.lines.len() as u32;
    let Some(start) = (1..=length).filter(stands_at).min_by_key(|start| start.abs_diff(excerpt.first_line)) else {
        return false;
    };
    let moved = |line: u32| start.saturating_add(line.saturating_sub(excerpt.first_line)).min(length);
    (finding.line, finding.end_line) = (moved(finding.line), moved(finding.end_line));
    true
}
