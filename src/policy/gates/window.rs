//! When changes may be made, by the clock on the wall of a named zone.
//!
//! An instant is inside a window if the wall clock shows a time inside it. So when the clocks change, a skipped hour
//! is in no window, and a repeated hour is in its window both times.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc, Weekday};
use chrono_tz::Tz;
use serde_json::{Value, json};

use super::{Hold, Reason};
use crate::documents::yaml::{FromYaml, List, Located, Node, NonEmpty, Reader, record};

/// How far ahead the next opening is looked for.
const HORIZON_MINUTES: i64 = 370 * 24 * 60;

record! {
    pub struct Windows {
        /// An IANA zone, such as Europe/Madrid or UTC.
        timezone: Zone,
        /// Changes are made only inside one of these; at any time by default.
        allow: Option<NonEmpty<Located<Window>>>,
        /// No change is made inside one of these, whatever `allow` says.
        deny: List<Located<Window>>,
    }
}

record! {
    pub struct Window {
        /// The weekdays on which it starts, such as [mon, tue]; every day by default.
        days: Option<NonEmpty<Day>>,
        /// A time of day (09:00), a date (2026-12-24), or both (2026-12-24 18:00).
        from: Option<Moment>,
        /// Likewise. A time is excluded and may be past midnight; a date is included.
        to: Option<Moment>,
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Zone(Tz);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Day(Weekday);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    /// Minutes after midnight, up to 24:00.
    Time(u32),
    Date(NaiveDate),
    Both(NaiveDateTime),
}

impl Windows {
    pub fn hold(&self, now: DateTime<Utc>) -> Option<Hold> {
        if self.is_open(now) {
            return None;
        }
        let this_minute = now.with_second(0).and_then(|time| time.with_nanosecond(0)).unwrap_or(now);
        let opening = (1..HORIZON_MINUTES)
            .map(|minutes| this_minute + TimeDelta::minutes(minutes))
            .find(|time| self.is_open(*time));
        Some(Hold::new(Reason::Window, format!("outside the windows for changes ({})", self.timezone.0)).until(opening))
    }

    fn is_open(&self, time: DateTime<Utc>) -> bool {
        let wall = time.with_timezone(&self.timezone.0).naive_local();
        let inside = |windows: &[Located<Window>]| windows.iter().any(|window| window.contains(wall));
        self.allow.as_deref().is_none_or(inside) && !inside(&self.deny)
    }

    pub fn check(&self, reader: &mut Reader) {
        for window in self.allow.as_deref().unwrap_or_default().iter().chain(self.deny.iter()) {
            if let Some(fault) = window.fault().filter(|_| !reader.has_faults_in(&window.origin)) {
                reader.fault(&window.origin, fault);
            }
        }
    }
}

impl Window {
    fn contains(&self, wall: NaiveDateTime) -> bool {
        let starts_on = |day: Weekday| self.days.as_ref().is_none_or(|days| days.contains(&Day(day)));
        let (today, minute) = (wall.weekday(), wall.hour() * 60 + wall.minute());
        match (self.from, self.to) {
            (Some(Moment::Time(from)), Some(Moment::Time(to))) if from < to => {
                starts_on(today) && (from..to).contains(&minute)
            }
            (Some(Moment::Time(from)), Some(Moment::Time(to))) => {
                (starts_on(today) && minute >= from) || (starts_on(today.pred()) && minute < to)
            }
            _ => starts_on(today) && self.dates().is_none_or(|dates| dates.contains(&wall)),
        }
    }

    fn dates(&self) -> Option<std::ops::Range<NaiveDateTime>> {
        let instant = |moment, is_end| match moment {
            Moment::Time(_) => None,
            Moment::Date(date) => Some(if is_end { date.succ_opt()? } else { date }.and_time(NaiveTime::MIN)),
            Moment::Both(both) => Some(both),
        };
        Some(instant(self.from?, false)?..instant(self.to?, true)?)
    }

    fn fault(&self) -> Option<&'static str> {
        match (self.from, self.to, self.dates()) {
            (None, None, _) if self.days.is_some() => None,
            (Some(Moment::Time(from)), Some(Moment::Time(to)), _) => {
                (from == to).then_some("ends when it starts: for whole days, give `days` alone")
            }
            (.., Some(dates)) => dates.is_empty().then_some("ends before it starts"),
            _ => Some("needs `days`, or `from` and `to` as two times of day or two dates"),
        }
    }
}

impl FromYaml for Zone {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| {
            text.trim().parse().map(Self).map_err(|_| "must be an IANA zone, such as Europe/Madrid or UTC".into())
        })
    }

    fn schema() -> Value {
        json!({ "type": "string" })
    }
}

impl FromYaml for Day {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| {
            text.trim().parse().map(Self).map_err(|_| "must be one weekday: mon, tue, wed, thu, fri, sat or sun".into())
        })
    }

    fn schema() -> Value {
        json!({ "type": "string", "examples": ["mon", "tue", "wed", "thu", "fri", "sat", "sun"] })
    }
}

impl FromYaml for Moment {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        reader.parse(node, |text| {
            let text = text.trim().replacen('T', " ", 1);
            // chrono would take `24-12-26` for a date in the year 24.
            let has_year = text.find('-') == Some(4);
            let time = NaiveTime::parse_from_str(&text, "%H:%M").ok().map(|time| time.num_seconds_from_midnight() / 60);
            (time.or((text == "24:00").then_some(24 * 60)).map(Self::Time))
                .or(NaiveDate::parse_from_str(&text, "%Y-%m-%d").ok().filter(|_| has_year).map(Self::Date))
                .or(NaiveDateTime::parse_from_str(&text, "%Y-%m-%d %H:%M").ok().filter(|_| has_year).map(Self::Both))
                .ok_or_else(|| "must be a time such as 09:00, a date such as 2026-12-24, or a date and a time".into())
        })
    }

    fn schema() -> Value {
        json!({ "type": "string" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn windows(text: &str) -> Windows {
        crate::documents::yaml::read("w", format!("{{timezone: Europe/Madrid, {text}}}").as_bytes(), Windows::check)
            .unwrap()
            .0
    }

    /// `open`, or when it opens.
    fn at(windows: &Windows, utc: &str) -> String {
        let hold = windows.hold(format!("{utc}:30Z").parse().unwrap());
        hold.map_or("open".into(), |hold| hold.until.map_or("never".into(), |until| until.format("%FT%R").to_string()))
    }

    #[test]
    fn the_skipped_hour_is_in_no_window() {
        // At 01:00 UTC, Madrid goes from 02:00 to 03:00.
        let night = windows("allow: [{from: 01:30, to: 03:30}]");
        assert_eq!(at(&night, "2026-03-29T00:29"), "2026-03-29T00:30");
        assert_eq!(at(&night, "2026-03-29T01:29"), "open");
        assert_eq!(at(&night, "2026-03-29T01:30"), "2026-03-29T23:30");
        assert_eq!(at(&windows("allow: [{from: 02:15, to: 02:45}]"), "2026-03-29T00:00"), "2026-03-30T00:15");
    }

    #[test]
    fn the_repeated_hour_is_in_its_window_both_times() {
        // At 01:00 UTC, Madrid goes from 03:00 back to 02:00.
        let night = windows("allow: [{from: 01:30, to: 03:30}]");
        assert_eq!(at(&night, "2026-10-24T23:29"), "2026-10-24T23:30");
        assert_eq!(at(&night, "2026-10-25T02:29"), "open");
        assert_eq!(at(&night, "2026-10-25T02:30"), "2026-10-26T00:30");
        let short = windows("allow: [{from: 02:15, to: 02:45}]");
        assert_eq!([at(&short, "2026-10-25T00:20"), at(&short, "2026-10-25T00:50")], ["open", "2026-10-25T01:15"]);
    }

    #[test]
    fn a_window_past_midnight_belongs_to_the_day_on_which_it_starts() {
        let friday_night = windows("allow: [{days: [fri], from: 22:00, to: 02:00}]");
        assert_eq!(at(&friday_night, "2026-12-26T00:30"), "open");
        assert_eq!(at(&friday_night, "2026-12-25T00:30"), "2026-12-25T21:00");
    }

    #[test]
    fn deny_wins_and_its_last_date_is_included() {
        let office = windows(
            "allow: [{days: [Mon, tuesday], from: 9:00, to: 17:00}], deny: [{from: 2026-12-21, to: 2026-12-28}]",
        );
        assert_eq!(at(&office, "2026-12-21T10:00"), "2026-12-29T08:00");
        assert_eq!(at(&windows("deny: [{from: 00:00, to: 24:00}]"), "2026-12-21T10:00"), "never");
    }
}
