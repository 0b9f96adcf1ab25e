//! Real faults in Redis and in the replicas, and what callers see of them. `docs/guarantees.md` maps
//! the promises to these tests. The ignored ones are slow or timed: `.ci/long faults` runs them.

mod access;
mod clocks;
mod cluster;
mod distance;
mod failover;
mod outage;
mod proxy;
mod refusals;
mod replicas;
mod rig;
