//! Converts the protobuf types that several interfaces have in common.

use ration_proto::rls::rate_limit_response::rate_limit;

use crate::entry::Entry;
use crate::limiter::Unit;

pub fn read_entries(wire: Vec<ration_proto::Entry>) -> Vec<Entry> {
    wire.into_iter().map(|ration_proto::Entry { key, value }| Entry { key, value }).collect()
}

/// Envoy's enums of units all number them alike, though not all of them have a week.
pub fn read_unit(number: i32) -> Option<Unit> {
    Unit::ALL.into_iter().find(|&unit| write_unit(unit) as i32 == number)
}

pub fn write_unit(unit: Unit) -> rate_limit::Unit {
    match unit {
        Unit::Second => rate_limit::Unit::Second,
        Unit::Minute => rate_limit::Unit::Minute,
        Unit::Hour => rate_limit::Unit::Hour,
        Unit::Day => rate_limit::Unit::Day,
        Unit::Week => rate_limit::Unit::Week,
        Unit::Month => rate_limit::Unit::Month,
        Unit::Year => rate_limit::Unit::Year,
    }
}
