use crate::model::names::{Calendar, ResourceId};
use crate::plan::planner::Planner;

impl<'a> Planner<'a> {
    /// The calendar as the server lists it. One that it refuses is blocked: writing it would destroy the timer.
    pub fn normal_calendar(&mut self, resource: &ResourceId, calendar: &Calendar) -> Option<&'a str> {
        match self.need(resource.site(), |facts| facts.calendar(resource.site(), calendar))? {
            Ok(normal) => Some(normal),
            Err(reason) => {
                self.block(
                    resource,
                    format_args!(
                        "{reason} (write hourly, daily, weekly, monthly or a systemd calendar, not a crontab line)"
                    ),
                );
                None
            }
        }
    }
}

/// In the normal form, only a zone can follow the time of day.
pub fn names_a_zone(normal: &str) -> bool {
    normal.rsplit_once(' ').is_some_and(|(_, last)| !last.contains(':'))
}
