//! The verbs as a user calls them, on folders that stand for machines.
//! `tests/machines/` runs them against the real kernel.

mod bench;
mod config;
mod daemon;
mod doctor;
mod estimate;
mod inspect;
mod links;
mod machine;
mod metrics;
mod migrate;
mod probe;
mod recipes;
mod replay;
mod service;
mod set;
mod status;
mod top;
mod topology;
mod usage;
mod worker;
