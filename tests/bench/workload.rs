//! What is on every server that is measured.

use std::ops::RangeInclusive;

use serde_json::{Map, Value, json};

use crate::api::Call;

pub const SCHEDULES: [&str; 4] = ["hourly", "daily", "weekly", "monthly"];
const SOURCE: &str = "git://127.0.0.1/site.git";
const VARIABLES: RangeInclusive<usize> = 1..=5;
const CRON_JOBS: RangeInclusive<usize> = 1..=20;

/// Static applications, each with five variables, an alias and a backup schedule, and 20 cron jobs.
#[derive(Clone)]
pub struct Workload {
    applications: usize,
    zone: String,
    /// What each variable's value starts with.
    stem: String,
}

impl Workload {
    pub fn of(applications: usize) -> Self {
        Self { applications, zone: "example.com".into(), stem: "value".into() }
    }

    /// With this name in every domain, alias and value.
    pub fn named(self, name: &str) -> Self {
        Self { zone: format!("{name}.{}", self.zone), stem: format!("{}-{name}", self.stem), ..self }
    }

    pub fn numbers(&self) -> RangeInclusive<usize> {
        1..=self.applications
    }

    pub fn domain(&self, number: usize) -> String {
        format!("app{number:03}.{}", self.zone)
    }

    pub fn value(&self, number: usize, variable: usize) -> String {
        format!("{}-{number}-{variable}", self.stem)
    }

    pub fn manifest(&self) -> String {
        let applications: String = self.numbers().map(|number| self.application(number)).collect();
        format!("version: 1\napplications:\n{applications}{}", Self::cron())
    }

    /// An entry of `applications`.
    pub fn application(&self, number: usize) -> String {
        let domain = self.domain(number);
        let variables: String =
            VARIABLES.map(|index| format!("      VAR_{index}: {}\n", self.value(number, index))).collect();
        format!(
            "  - domain: {domain}\n    source: {SOURCE}\n    type: static\n    ssl: false\n    env:\n{variables}    \
             domains: ['www.{domain}']\n    \
             backups: {{ schedule: daily, retention_count: 7, retention_days: 30, include_databases: true }}\n"
        )
    }

    /// The section `cron`.
    pub fn cron() -> String {
        let job = |number: usize| {
            let schedule = SCHEDULES[number % SCHEDULES.len()];
            format!("  - {{ name: job{number:02}, command: /bin/echo job {number}, schedule: {schedule} }}\n")
        };
        format!("cron:\n{}", CRON_JOBS.map(job).collect::<String>())
    }

    /// Each of these starts a job.
    pub fn creations(&self) -> impl Iterator<Item = Call> {
        self.numbers().map(|number| {
            let body = json!({ "domain": self.domain(number), "source": SOURCE, "app_type": "static", "ssl": false });
            Call("POST /apps".into(), body)
        })
    }

    /// What makes a server equal to the manifest, once the applications exist.
    pub fn settings(&self) -> impl Iterator<Item = Call> {
        let of_application = |number| {
            let domain = self.domain(number);
            let variables: Map<_, _> =
                VARIABLES.map(|index| (format!("VAR_{index}"), Value::from(self.value(number, index)))).collect();
            let alias = json!({ "domain": format!("www.{domain}"), "kind": "alias" });
            [
                Call(format!("PATCH /apps/{domain}/env"), json!({ "set": variables })),
                Call(format!("POST /apps/{domain}/domains"), alias),
                self.set_backups(number, "daily"),
            ]
        };
        let jobs = CRON_JOBS.map(|number| Self::set_cron_job(number, &format!("/bin/echo job {number}")));
        self.numbers().flat_map(of_application).chain(jobs)
    }

    pub fn set_first_variable(&self, number: usize, value: &str) -> Call {
        Call(format!("PATCH /apps/{}/env", self.domain(number)), json!({ "set": { "VAR_1": value } }))
    }

    pub fn set_backups(&self, number: usize, schedule: &str) -> Call {
        let body = json!({
            "domain": self.domain(number),
            "schedule": schedule,
            "retention_count": 7,
            "retention_days": 30,
            "include_databases": true,
        });
        Call("POST /backup-schedules".into(), body)
    }

    pub fn set_cron_job(number: usize, command: &str) -> Call {
        let schedule = SCHEDULES[number % SCHEDULES.len()];
        Call(
            "POST /cron".into(),
            json!({ "name": format!("job{number:02}"), "command": command, "schedule": schedule }),
        )
    }
}
