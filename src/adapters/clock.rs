//! Notices that the clock on the wall has been set, by comparing it with one that never is.

use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};

/// Below it, the two readings may only have been taken apart.
const SMALLEST_STEP: TimeDelta = TimeDelta::seconds(2);

#[derive(Debug)]
pub struct StepDetector {
    wall: DateTime<Utc>,
    steady: Instant,
}

impl Default for StepDetector {
    fn default() -> Self {
        Self { wall: Utc::now(), steady: Instant::now() }
    }
}

impl StepDetector {
    /// How far the clock has jumped since the last call.
    pub fn step(&mut self) -> Option<TimeDelta> {
        self.advance_to(Self::default())
    }

    /// The time of the last call.
    pub fn now(&self) -> DateTime<Utc> {
        self.wall
    }

    fn advance_to(&mut self, now: Self) -> Option<TimeDelta> {
        let earlier = std::mem::replace(self, now);
        let step = self.wall - (earlier.wall + self.steady.duration_since(earlier.steady));
        (step.abs() >= SMALLEST_STEP).then_some(step)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_step_either_way_is_told_once_and_passing_time_never() {
        let (wall, steady) = (DateTime::UNIX_EPOCH, Instant::now());
        let mut detector = StepDetector { wall, steady };
        let steps = [(60, 60), (-3480, 120), (-3420, 180), (7200, 240)].map(|(on_the_wall, passed)| {
            let (wall, steady) = (wall + TimeDelta::seconds(on_the_wall), steady + Duration::from_secs(passed));
            detector.advance_to(StepDetector { wall, steady }).map(|step| step.num_seconds())
        });
        assert_eq!(steps, [None, Some(-3600), None, Some(10_560)]);
    }
}
