//! Tests that drive the real binary over HTTP, on real Postgres and Redis, against simulated
//! providers on loopback. Run them with `scripts/test`.

mod accounts;
mod bad_input;
mod crashes;
mod duplicates;
mod fairness;
mod harness;
mod intake;
mod isolation;
mod keys;
mod limits;
mod log;
mod outcomes;
mod pages;
mod postgres_traps;
mod providers;
mod templates;
mod up;
