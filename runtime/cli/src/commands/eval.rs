//! `palisade eval`.

use std::path::Path;

use anyhow::{Result, ensure};
use palisade_report::{count, inert, render};
use palisade_review::LinterResults;
use serde_json::json;

use crate::args::{Eval, Format};
use crate::eval::{self, Case, Found, Score, Scored, Totals, Trial};
use crate::progress::Progress;

pub async fn run(args: Eval, progress: &Progress) -> Result<u8> {
    let cases = eval::load(&args.cases)?;
    // A mistake in the last case should not cost the reviews of all the others.
    for case in &cases {
        case.open(tempfile::tempdir()?.path())?;
    }
    let results = match (&args.export, &args.sarif) {
        (Some(dir), _) => return export(&cases, dir),
        (_, Some(dir)) => cases.iter().map(|case| of_another_tool(case, dir)).collect::<Result<_>>()?,
        _ => {
            Trial { team: args.team, fix: args.fix, ..Trial::default() }
                .run_all(&cases.iter().collect::<Vec<_>>(), progress)
                .await?
        }
    };
    let totals = Totals::of(&results);
    progress.clear();
    super::print(&match args.format {
        Format::Json => super::document(json!({ "totals": totals, "cases": results })),
        Format::Text => text(&results, &totals),
    })?;
    Ok(0)
}

fn export(cases: &[Case], dir: &Path) -> Result<u8> {
    for (case, path) in cases.iter().map(|case| (case, dir.join(&case.name))) {
        ensure!(!path.exists(), "{} exists already", path.display());
        let (change, _) = case.open(&path)?;
        let place = change.repo.work_dir().unwrap_or(path);
        super::print(&format!(
            "{} {} {}\n",
            inert::line(&place.display().to_string()),
            change.base_id,
            change.head_id
        ))?;
    }
    Ok(0)
}

fn of_another_tool(case: &Case, dir: &Path) -> Result<Scored> {
    let scratch = tempfile::tempdir()?;
    let (change, expected) = case.open(scratch.path())?;
    let findings = LinterResults::read(&dir.join(format!("{}.sarif", case.name)))?.findings(&change);
    Ok(Scored::new(&case.name, expected, findings.iter().map(Found::from).collect()))
}

fn text(results: &[Scored], totals: &Totals) -> String {
    let figure = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.2}"));
    let row = |(name, score): (&String, &Score)| {
        format!(
            "{:<16}{:>10}{:>8}{:>6}{:>7}{:>10}\n",
            inert::line(name),
            figure(score.precision),
            figure(score.recall),
            // If either is nought then so is F1, whatever the other would be.
            figure(
                (score.precision.and(score.recall).is_some() || score.precision.or(score.recall) == Some(0.0))
                    .then_some(score.f1)
            ),
            score.found,
            score.expected
        )
    };
    let mut text: String = results
        .iter()
        .map(|case| inert::block(&case.mistakes(false).join("\n"), &format!(" | {}: ", inert::line(&case.case))))
        .collect();
    text += "\n                 precision  recall    F1  found  expected\n";
    text.extend(
        totals.by_agent.iter().chain(&totals.by_severity).chain([(&"all".to_owned(), &totals.overall)]).map(row),
    );
    text + &format!(
        "\nfalse alarms in {} of {}; {} incomplete\nshare of findings reproduced: {}; of fixes verified: {}\n{}, {:.1} s\n",
        totals.false_alarms,
        count(totals.clean_cases, "clean case"),
        count(totals.incomplete, "review"),
        figure(totals.reproduced),
        figure(totals.fixes_verified),
        render::usage_summary(&totals.usage),
        totals.seconds
    )
}
