//! Writes numbers as people read them.

use crate::clock;

/// Such as `12,345`.
pub(super) fn whole(number: f64) -> String {
    let digits = format!("{number:.0}");
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

pub(super) fn count(number: i64) -> String {
    whole(number as f64)
}

pub(super) fn dollars(amount: f64) -> String {
    match amount {
        100.0.. => format!("${}", whole(amount)),
        _ if amount > 0.0 && amount < 0.005 => "<$0.01".to_owned(),
        _ => format!("${amount:.2}"),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..10 => format!("{seconds:.1} s"),
        whole @ ..120 => format!("{whole} s"),
        whole => format!("{} min {} s", whole / 60, whole % 60),
    }
}

/// Such as `2026-01-31 09:30`, in UTC.
pub(super) fn moment(seconds: i64) -> String {
    clock::timestamp(seconds)[..16].replace('T', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_rounded() {
        assert_eq!([0, 999, 1000, 1_234_567].map(count), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0.0, 0.001, 0.984, 1234.5678].map(dollars), ["$0.00", "<$0.01", "$0.98", "$1,235"]);
        assert_eq!([0.25, 59.6, 219.0].map(duration), ["0.2 s", "60 s", "3 min 39 s"]);
    }
}
