//! Wall-clock time in the forms that the API writes.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};

const SECS_PER_DAY: u64 = 86_400;

/// A moment in UTC, to the microsecond. It serialises as ISO 8601.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant {
    micros: u64,
}

impl Instant {
    pub fn now() -> Self {
        Self::default().plus(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    pub fn from_epoch_secs(secs: u64) -> Self {
        Self::default().plus(Duration::from_secs(secs))
    }

    /// Reads `2026-01-31T10:00:00`, with an optional fraction, in UTC.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_end_matches('Z').trim_end_matches("+00:00");
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let numbers = whole.split(['-', 'T', ':']).map(|part| part.parse::<u16>().ok().map(u64::from));
        let [year @ 1970..=9999, month @ 1..=12, day @ 1..=31, hour, minute, second] =
            numbers.collect::<Option<Vec<_>>>()?[..]
        else {
            return None;
        };
        let days = (1970..year).map(year_length).chain((1..month).map(|month| month_length(year, month))).sum::<u64>();
        let secs = (days + day - 1) * SECS_PER_DAY + hour * 3600 + minute * 60 + second;
        Some(Self::from_epoch_secs(secs).plus(Duration::from_micros(format!("{fraction:0<6.6}").parse().ok()?)))
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self { micros: self.micros.saturating_add(duration.as_micros().try_into().unwrap_or(u64::MAX)) }
    }

    /// The time left until this moment; zero once it has passed.
    pub fn remaining(self) -> Duration {
        Duration::from_micros(self.micros.saturating_sub(Self::now().micros))
    }

    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }

    pub fn epoch_secs(self) -> f64 {
        Duration::from_micros(self.micros).as_secs_f64()
    }

    /// `20260131-100000`, as in the name of a release.
    pub fn compact(self) -> String {
        let [year, month, day, hour, minute, second] = self.civil();
        format!("{year}{month:02}{day:02}-{hour:02}{minute:02}{second:02}")
    }

    fn civil(self) -> [u64; 6] {
        let secs = self.micros / 1_000_000;
        let (mut year, mut month, mut days) = (1970, 1, secs / SECS_PER_DAY);
        while days >= year_length(year) {
            days -= year_length(year);
            year += 1;
        }
        while days >= month_length(year, month) {
            days -= month_length(year, month);
            month += 1;
        }
        [year, month, days + 1, secs / 3600 % 24, secs / 60 % 60, secs % 60]
    }
}

impl Serialize for Instant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [year, month, day, hour, minute, second] = self.civil();
        let micros = self.micros % 1_000_000;
        serializer.collect_str(&format_args!(
            "{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}+00:00"
        ))
    }
}

fn year_length(year: u64) -> u64 {
    let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    365 + u64::from(is_leap)
}

fn month_length(year: u64, month: u64) -> u64 {
    match month {
        2 => year_length(year) - 337,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::Instant;

    #[test]
    fn a_leap_day_is_written_and_read_back() {
        let (moment, text) = (Instant::from_epoch_secs(1_709_210_096), "2024-02-29T12:34:56.000000+00:00");
        assert_eq!(serde_json::json!(moment), text);
        assert_eq!(Instant::parse(text), Some(moment));
    }
}
