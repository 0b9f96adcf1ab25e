//! Ration in the place of envoyproxy/ratelimit: its variables, its xDS client, and the set-ups that run it.

mod plane;
mod setups;
mod variables;
mod xds;
