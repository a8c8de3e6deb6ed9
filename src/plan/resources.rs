//! How each kind of resource is compared with the server, a file for each.

pub mod application;
pub mod backups;
pub mod calendar;
pub mod cron;
pub mod databases;
pub mod declaration;
pub mod domains;
pub mod files;
pub mod fleet;
pub mod places;
pub mod revision;
pub mod settings;
pub mod variables;
