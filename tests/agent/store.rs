//! The store in PostgreSQL, and moving a state between stores.

mod moving;
mod shared;
