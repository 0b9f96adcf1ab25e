//! Ration's own API for callers, `ration.v1`.

package!("ration.v1");
