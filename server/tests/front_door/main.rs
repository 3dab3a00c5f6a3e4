//! Tests that drive the real binary over HTTP, on real Postgres and Redis, against simulated
//! providers on loopback. Run them with `scripts/test`.

mod accounts;
mod alerts;
mod bad_input;
mod center;
mod consent;
mod cost;
mod crashes;
mod demo;
mod duplicates;
mod email;
mod erasure;
mod fairness;
mod harness;
mod imports;
mod intake;
mod isolation;
mod keys;
mod limits;
mod log;
mod metrics;
mod older_shape;
mod operator;
mod outcomes;
mod pages;
mod postgres_traps;
mod providers;
mod push;
mod receipts;
mod recipients;
mod routing;
mod rules;
mod template_files;
mod templates;
mod unknowns;
mod up;
