//! The package, the first run, and monitoring.
