//! The verdict on one application, from a series of looks at it. Each time counts from the start of the watch.

use std::time::Duration;

/// One missed answer may be a busy moment. It starts the time again, and so many of them are a failure.
const MOST_LAPSES: u8 = 3;
const PAUSES: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));

/// An application at one moment. Each text goes on from "it".
#[derive(Debug, Clone, Default)]
pub struct Look {
    /// Why it does not count as answering.
    pub complaint: Option<String>,
    /// How its process ended, if it has and is not running again yet.
    pub crash: Option<String>,
    /// How often systemd has restarted it since someone last started it.
    pub restarts: Option<u32>,
    pub is_stopped: bool,
    pub last_deployment: u64,
}

pub struct Watch {
    span: Duration,
    /// For its first answer.
    patience: Duration,
    well_since: Option<Duration>,
    has_answered: bool,
    lapses: u8,
    restarts: Option<u32>,
}

impl Look {
    pub fn is_well(&self) -> bool {
        self.complaint.is_none() && self.crash.is_none()
    }
}

impl Watch {
    pub fn new(span: Duration, patience: Duration) -> Self {
        Self { span, patience, well_since: None, has_answered: false, lapses: 0, restarts: None }
    }

    /// Gives the verdict once there is one. A failure says what was seen.
    pub fn take(&mut self, look: &Look, at: Duration) -> Option<Result<(), String>> {
        if let Some(crash) = &look.crash {
            return Some(Err(crash.clone()));
        }
        if self.restarts.zip(look.restarts).is_some_and(|(before, now)| now > before) {
            return Some(Err("crashed, and systemd started it again".into()));
        }
        self.restarts = look.restarts.or(self.restarts);
        let Some(complaint) = &look.complaint else {
            self.has_answered = true;
            return (at >= *self.well_since.get_or_insert(at) + self.span).then_some(Ok(()));
        };
        self.well_since = None;
        self.lapses += u8::from(self.has_answered);
        let has_failed = if self.has_answered { self.lapses >= MOST_LAPSES } else { at >= self.patience };
        has_failed.then(|| Err(complaint.clone()))
    }

    /// Until the next look, which takes about as long as the last one `took`. It is timed to end when a verdict is due.
    pub fn pause(&self, at: Duration, took: Duration) -> Duration {
        let usual = (at / 4).clamp(PAUSES.0, PAUSES.1);
        match self.well_since.map(|since| since + self.span).or((!self.has_answered).then_some(self.patience)) {
            Some(due) if due < at + usual + 2 * took => due.saturating_sub(at + took / 2),
            _ => usual,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A look each second: `+` is well, `-` a bad answer, `!` a crash, and a digit well after so many restarts.
    fn verdict(looks: &str) -> Option<(usize, bool)> {
        let mut watch = Watch::new(Duration::from_secs(3), Duration::from_secs(4));
        looks.chars().enumerate().find_map(|(second, sign)| {
            let look = Look {
                complaint: (sign == '-').then(String::new),
                crash: (sign == '!').then(String::new),
                restarts: sign.to_digit(10),
                ..Look::default()
            };
            Some((second, watch.take(&look, Duration::from_secs(second as u64))?.is_ok()))
        })
    }

    #[test]
    fn it_must_answer_in_time_and_stay_well() {
        for (looks, expected) in [
            ("++++", Some((3, true))),
            ("----++++", Some((7, true))),
            ("-----", Some((4, false))),
            ("+++!", Some((3, false))),
            ("+++-+++", None),
            ("+++-++++", Some((7, true))),
            ("+-+-+-", Some((5, false))),
            ("001", Some((2, false))),
            ("0-1", Some((2, false))),
            ("4444", Some((3, true))),
            ("4400", Some((3, true))),
        ] {
            assert_eq!(verdict(looks), expected, "{looks}");
        }
    }
}
