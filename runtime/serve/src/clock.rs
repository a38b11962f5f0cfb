//! The time of day, as the database stores it. Days and months are those of UTC.

use std::time::{Duration, UNIX_EPOCH};

const SECONDS_IN_A_DAY: i64 = 86_400;

pub(crate) fn millis() -> i64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

pub(crate) fn seconds() -> i64 {
    millis() / 1000
}

/// The number of days since 1970.
pub(crate) fn today() -> i64 {
    seconds() / SECONDS_IN_A_DAY
}

/// The first day of the month that `day` is in.
pub(crate) fn start_of_month(day: i64) -> i64 {
    let day_of_month: i64 = date(day)[8..].parse().expect("a date ends in two digits");
    day - day_of_month + 1
}

/// A time such as `2026-01-31T09:30:00Z`.
pub(crate) fn timestamp(seconds: i64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.max(0) as u64)).to_string()
}

/// A date such as `2026-01-31`.
pub(crate) fn date(day: i64) -> String {
    timestamp(day * SECONDS_IN_A_DAY)[..10].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_starts_on_its_first_day() {
        let leap_day = 19_782;
        assert_eq!(date(leap_day), "2024-02-29");
        assert_eq!([leap_day, leap_day + 1].map(|day| date(start_of_month(day))), ["2024-02-01", "2024-03-01"]);
    }
}
