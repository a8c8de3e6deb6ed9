//! Notices that the clock on the wall has been set, by comparing it with one that never is.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};

/// Below it, the two readings may only have been taken apart.
const SMALLEST_STEP: TimeDelta = TimeDelta::seconds(2);

/// A reading of both clocks.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    wall: DateTime<Utc>,
    steady: Instant,
}

impl Moment {
    pub fn now() -> Self {
        Self { wall: Utc::now(), steady: Instant::now() }
    }

    pub fn since(self, earlier: Self) -> Duration {
        self.steady.duration_since(earlier.steady)
    }

    /// How far the clock on the wall has jumped between the two.
    pub fn step_since(self, earlier: Self) -> Option<TimeDelta> {
        let step = self.wall - (earlier.wall + self.since(earlier));
        (step.abs() >= SMALLEST_STEP).then_some(step)
    }

    #[cfg(test)]
    pub fn after(self, passed: Duration, on_the_wall: TimeDelta) -> Self {
        Self { wall: self.wall + on_the_wall, steady: self.steady + passed }
    }
}

#[derive(Debug)]
pub struct StepDetector(Moment);

impl Default for StepDetector {
    fn default() -> Self {
        Self(Moment::now())
    }
}

impl StepDetector {
    /// How far the clock has jumped since the last call.
    pub fn step(&mut self) -> Option<TimeDelta> {
        self.advance_to(Moment::now())
    }

    /// The time of the last call.
    pub fn now(&self) -> DateTime<Utc> {
        self.0.wall
    }

    fn advance_to(&mut self, now: Moment) -> Option<TimeDelta> {
        now.step_since(std::mem::replace(&mut self.0, now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_either_way_is_told_once_and_passing_time_never() {
        let start = Moment::now();
        let mut detector = StepDetector(start);
        let steps = [(60, 60), (-3480, 120), (-3420, 180), (7200, 240)].map(|(on_the_wall, passed)| {
            let now = start.after(Duration::from_secs(passed), TimeDelta::seconds(on_the_wall));
            detector.advance_to(now).map(|step| step.num_seconds())
        });
        assert_eq!(steps, [None, Some(-3600), None, Some(10_560)]);
    }
}
