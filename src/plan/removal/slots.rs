//! Settings that the server replaces together, each by its field and as the text that a plan shows of it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use crate::plan::facts::{BackupSchedule, ByName, CronJob, HealthGate, Limits, Placement};

pub trait Slot {
    fn text(&self) -> Option<String>;
    fn set(&mut self, text: Option<&str>);
}

pub trait Settings: Clone {
    fn slots(&mut self) -> Vec<(&str, &mut dyn Slot)>;

    fn texts(&self) -> Vec<(String, Option<String>)> {
        self.clone().slots().into_iter().map(|(field, slot)| (field.to_owned(), slot.text())).collect()
    }
}

impl<T: FromStr + Display> Slot for Option<T> {
    fn text(&self) -> Option<String> {
        self.as_ref().map(T::to_string)
    }

    fn set(&mut self, text: Option<&str>) {
        *self = text.and_then(|text| text.parse().ok());
    }
}

impl Slot for String {
    fn text(&self) -> Option<String> {
        Some(self.clone())
    }

    fn set(&mut self, text: Option<&str>) {
        text.unwrap_or_default().clone_into(self);
    }
}

impl Slot for bool {
    fn text(&self) -> Option<String> {
        Some(self.to_string())
    }

    fn set(&mut self, text: Option<&str>) {
        *self = text == Some("true");
    }
}

/// Names of nodes.
impl Slot for Vec<String> {
    fn text(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.join(", "))
    }

    fn set(&mut self, text: Option<&str>) {
        *self = text.into_iter().flat_map(|text| text.split(", ")).map(String::from).collect();
    }
}

/// A selector of nodes.
impl Slot for ByName<String> {
    fn text(&self) -> Option<String> {
        Vec::from_iter(self.iter().map(|(key, value)| format!("{key}={value}"))).text()
    }

    fn set(&mut self, text: Option<&str>) {
        let pairs = text.into_iter().flat_map(|text| text.split(", ")).filter_map(|pair| pair.split_once('='));
        *self = pairs.map(|(key, value)| (key.into(), value.into())).collect();
    }
}

macro_rules! settings {
    ($($type:ty { $($field:literal: $member:ident,)+ })+) => {
        $(impl Settings for $type {
            fn slots(&mut self) -> Vec<(&str, &mut dyn Slot)> {
                vec![$(($field, &mut self.$member)),+]
            }
        })+
    };
}

settings! {
    Limits {
        "limits.memory_max_mb": memory_max_mb,
        "limits.cpu_quota_percent": cpu_quota_percent,
        "limits.tasks_max": tasks_max,
    }
    HealthGate {
        "health.path": path,
        "health.expect": expect,
        "health.timeout": timeout,
    }
    BackupSchedule {
        "backups.schedule": calendar,
        "backups.retention_count": retention_count,
        "backups.retention_days": retention_days,
        "backups.include_databases": include_databases,
    }
    CronJob {
        "schedule": calendar,
        "user": user,
        "working_directory": working_directory,
        "app": app,
        "timeout": timeout,
        "service": service,
        "enabled": enabled,
    }
    Placement {
        "servers": nodes,
        "labels": labels,
        "serial": serial,
        "max_failures": max_failures,
        "canary": canary,
        "rollback_on_failure": rollback_on_failure,
    }
}

/// A node's labels, by their fields.
impl Settings for BTreeMap<String, Option<String>> {
    fn slots(&mut self) -> Vec<(&str, &mut dyn Slot)> {
        self.iter_mut().map(|(field, value)| (field.as_str(), value as &mut dyn Slot)).collect()
    }
}
