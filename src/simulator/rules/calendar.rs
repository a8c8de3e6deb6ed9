//! Schedules: Noust's four aliases, and the common part of systemd's calendar syntax.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::simulator::wire::Refusal;

/// Noust's own, in lower case only. Any other spelling reaches systemd, whose `daily` is at midnight.
const ALIASES: [(&str, &str); 4] = [
    ("hourly", "*-*-* *:00:00"),
    ("daily", "*-*-* 02:00:00"),
    ("weekly", "Mon *-*-* 02:00:00"),
    ("monthly", "*-*-01 02:00:00"),
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const REGIONS: [&str; 8] = ["Africa", "America", "Asia", "Atlantic", "Australia", "Etc", "Europe", "Pacific"];

/// The calendar that Noust hands to systemd. Only its characters are checked at this point.
pub fn expand(schedule: &str) -> Result<&str, Refusal> {
    let schedule = schedule.trim();
    if schedule.is_empty() || !schedule.chars().all(|c| c.is_ascii_alphanumeric() || " :*,/.-".contains(c)) {
        return Err(Refusal::unprocessable("A calendar cannot be written with these characters").blaming("schedule"));
    }
    Ok(ALIASES.iter().find(|(alias, _)| *alias == schedule).map_or(schedule, |(_, calendar)| calendar))
}

/// The `schedule` under which a calendar is listed. An empty calendar is one that systemd refused.
pub fn label(calendar: &str) -> &'static str {
    match ALIASES.iter().find(|(_, expansion)| *expansion == calendar) {
        Some((alias, _)) => alias,
        None if calendar.is_empty() => "unknown",
        None => "custom",
    }
}

pub fn is_zone(text: &str) -> bool {
    text == "UTC" || text.split_once('/').is_some_and(|(region, city)| REGIONS.contains(&region) && !city.is_empty())
}

/// The calendar as systemd prints it, or nothing if systemd would refuse it.
pub fn normalise(calendar: &str) -> Option<String> {
    let mut words: Vec<_> = calendar.split_whitespace().collect();
    let zone = words.pop_if(|word| is_zone(word));
    if let [word] = words[..]
        && let Some(long) = shorthand(word)
    {
        words = long.split(' ').collect();
    }
    let mut words = words.into_iter().peekable();
    words.peek()?;
    let mut parts = Vec::new();
    if let Some(word) = words.next_if(|word| word.starts_with(char::is_alphabetic)) {
        parts.extend(Some(weekdays(word)?).filter(|days| days != "Mon..Sun"));
    }
    parts.push(date(words.next_if(|word| !word.contains(':')).unwrap_or("*-*-*"))?);
    parts.push(time(words.next().unwrap_or("00:00"))?);
    parts.extend(zone.map(str::to_owned));
    words.next().is_none().then(|| parts.join(" "))
}

fn shorthand(word: &str) -> Option<&'static str> {
    Some(match word.to_lowercase().as_str() {
        "minutely" => "*:*",
        "hourly" => "*:00",
        "daily" => "00:00",
        "weekly" => "Mon",
        "monthly" => "*-*-01",
        "quarterly" => "*-01,04,07,10-01",
        "semiannually" => "*-01,07-01",
        "yearly" | "annually" => "*-01-01",
        _ => return None,
    })
}

fn weekdays(text: &str) -> Option<String> {
    let number = |name: &str| {
        WEEKDAYS.iter().position(|day| name.eq_ignore_ascii_case(day) || name.eq_ignore_ascii_case(&day[..3]))
    };
    let mut days = BTreeSet::new();
    for item in text.trim_end_matches(',').split(',') {
        let (first, last) = item.split_once("..").or_else(|| item.split_once('-')).unwrap_or((item, item));
        days.extend(Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())?);
    }
    let name = |day: &usize| &WEEKDAYS[*day][..3];
    let days = Vec::from_iter(days);
    let runs = days.chunk_by(|day, next| day + 1 == *next).map(|run| match run {
        [first, _, .., last] => format!("{}..{}", name(first), name(last)),
        _ => run.iter().map(name).collect::<Vec<_>>().join(","),
    });
    Some(runs.collect::<Vec<_>>().join(","))
}

fn date(text: &str) -> Option<String> {
    let (year, month, day) = match text.split('-').collect::<Vec<_>>()[..] {
        [month, day] => ("*", month, day),
        [year, month, day] => (year, month, day),
        _ => return None,
    };
    Some([component(year, 1970..=2199)?, component(month, 1..=12)?, component(day, 1..=31)?].join("-"))
}

fn time(text: &str) -> Option<String> {
    let (hour, minute, second) = match text.split(':').collect::<Vec<_>>()[..] {
        [hour, minute] => (hour, minute, "00"),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    Some([component(hour, 0..=23)?, component(minute, 0..=59)?, component(second, 0..=59)?].join(":"))
}

/// `*`, or a list of `N` and `N..M`, each with an optional `/STEP`. Unlike cron, systemd has no `*/STEP`.
fn component(text: &str, allowed: RangeInclusive<u16>) -> Option<String> {
    if text == "*" {
        return Some(text.to_owned());
    }
    let number = |text: &str| text.parse().ok().filter(|number| allowed.contains(number));
    let item = |text: &str| {
        let (span, step) = match text.split_once('/') {
            Some((span, step)) => {
                (span, format!("/{}", step.parse().ok().filter(|step| (1..=*allowed.end()).contains(step))?))
            }
            None => (text, String::new()),
        };
        let (first, last) = span.split_once("..").unwrap_or((span, span));
        match (number(first)?, number(last)?) {
            (first, last) if first == last => Some(format!("{first:02}{step}")),
            (first, last) => (first < last).then(|| format!("{first:02}..{last:02}{step}")),
        }
    };
    Some(Vec::from_iter(text.split(',').map(item).collect::<Option<BTreeSet<_>>>()?).join(","))
}

#[cfg(test)]
mod tests {
    use super::normalise;

    #[test]
    fn calendars_are_printed_as_systemd_prints_them() {
        for (written, printed) in [
            ("Daily", "*-*-* 00:00:00"),
            ("*:0/15", "*-*-* *:00/15:00"),
            ("sat,sun 4:5", "Sat,Sun *-*-* 04:05:00"),
            ("Mon,Tue,Wed 12,6:00", "Mon..Wed *-*-* 06,12:00:00"),
            ("*-*-1 9..17:00 Europe/Madrid", "*-*-01 09..17:00:00 Europe/Madrid"),
        ] {
            assert_eq!(normalise(written).as_deref(), Some(printed));
        }
    }

    #[test]
    fn what_systemd_refuses_is_refused() {
        for written in ["", "0 2 * * *", "*:*/15", "25:00", "Fri..Mon", "sometimes"] {
            assert_eq!(normalise(written), None, "{written}");
        }
    }
}
