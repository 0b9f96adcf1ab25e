//! Ration's own API for callers, `ration.v1`.
