//! Runs the installed Postgres and Redis as children of this process, on loopback.
//!
//! A child stops when its parent does, even by `kill -9`, and is restarted if it dies first.

mod child;
mod folder;
mod postgres;
mod redis;

pub use child::Server;
pub use folder::Folder;
pub use postgres::start_postgres;
pub use redis::start_redis;
