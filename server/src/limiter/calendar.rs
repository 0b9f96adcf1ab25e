//! Days, weeks, months and years as a time zone's calendar has them.

use std::collections::BTreeMap;
use std::fmt;

use jiff::civil::{Date, date};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Span, Timestamp};
use parking_lot::{Mutex, RwLock};

use super::{Micros, SECOND, Unit};

/// Each distinct calendar is made once and kept, so that a counter can hold a plain reference.
static CALENDARS: Mutex<BTreeMap<(Unit, u32, String), &'static Calendar>> = Mutex::new(BTreeMap::new());

#[derive(Debug, thiserror::Error)]
pub enum CalendarError {
    #[error("`{0}` is not a time zone; use an IANA name such as `UTC` or `Europe/Paris`")]
    UnknownZone(String),
    #[error("a time zone has no effect on the unit `{}`; use day, week, month or year, or remove it", .0.name())]
    ShortUnit(Unit),
    #[error("a calendar period must span at least 1 unit and at most 136 years")]
    Length,
}

#[derive(Debug)]
pub struct Calendar {
    index: u32,
    zone: TimeZone,
    unit: Unit,
    multiplier: u32,
    /// The last period asked for; nearly every call falls in it.
    current: RwLock<(Micros, Micros)>,
}

impl Calendar {
    /// Periods of `multiplier` units in `zone`. Weeks start on Monday.
    pub fn get(zone: &str, unit: Unit, multiplier: u32) -> Result<&'static Self, CalendarError> {
        if unit < Unit::Day {
            return Err(CalendarError::ShortUnit(unit));
        }
        unit.times(multiplier).ok_or(CalendarError::Length)?;
        // The bundled database, so that replicas agree whatever their hosts have installed.
        let zone = TimeZoneDatabase::bundled().get(zone).map_err(|_| CalendarError::UnknownZone(zone.to_owned()))?;
        let mut known = CALENDARS.lock();
        let wanted = (unit, multiplier, zone.iana_name().unwrap_or_default().to_owned());
        if let Some(found) = known.get(&wanted) {
            return Ok(found);
        }
        let index = known.len() as u32;
        let made = Box::leak(Box::new(Self { index, zone, unit, multiplier, current: RwLock::default() }));
        known.insert(wanted, made);
        Ok(made)
    }

    pub(super) fn index(&self) -> u32 {
        self.index
    }

    pub(super) fn nominal_seconds(&self) -> u32 {
        self.unit.seconds() * self.multiplier
    }

    /// The start and end of the period that holds `now`.
    pub(super) fn period(&self, now: Micros) -> (Micros, Micros) {
        let (start, end) = *self.current.read();
        if (start..end).contains(&now) {
            return (start, end);
        }
        // Only a clock thousands of years out leaves the calendar's range.
        let period = self.find_period(now).unwrap_or((now, now + Micros::from(self.nominal_seconds()) * SECOND));
        *self.current.write() = period;
        period
    }

    fn find_period(&self, now: Micros) -> Result<(Micros, Micros), jiff::Error> {
        let today = self.zone.to_datetime(Timestamp::from_microsecond(now as i64)?).date();
        let multiplier = i64::from(self.multiplier);
        let (origin, in_months, length) = match self.unit {
            Unit::Year => (date(1970, 1, 1), true, 12 * multiplier),
            Unit::Month => (date(1970, 1, 1), true, multiplier),
            Unit::Week => (date(1969, 12, 29), false, 7 * multiplier),
            _ => (date(1970, 1, 1), false, multiplier),
        };
        let elapsed = if in_months {
            i64::from(today.year() - origin.year()) * 12 + i64::from(today.month() - 1)
        } else {
            origin.duration_until(today).as_secs() / 86_400
        };
        let start_of = |period: i64| {
            let span =
                if in_months { Span::new().try_months(period * length) } else { Span::new().try_days(period * length) };
            self.first_instant(origin.checked_add(span?)?)
        };
        let period = elapsed.div_euclid(length);
        let (start, end) = (start_of(period)?, start_of(period + 1)?);
        // Where clocks go back across midnight, the old date returns for an hour of the new period.
        Ok(if now < end { (start, end) } else { (end, start_of(period + 2)?) })
    }

    fn first_instant(&self, day: Date) -> Result<Micros, jiff::Error> {
        Ok(self.zone.to_timestamp(day.at(0, 0, 0, 0))?.as_microsecond().max(0) as Micros)
    }
}

impl PartialEq for Calendar {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl Eq for Calendar {}

impl fmt::Display for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}@{}", self.multiplier, self.unit.name(), self.zone.iana_name().unwrap_or("UTC"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Micros {
        text.parse::<Timestamp>().unwrap().as_microsecond() as Micros
    }

    #[test]
    fn periods_follow_the_local_calendar_across_daylight_saving() {
        let cases = [
            ("America/New_York", Unit::Day, 1, "2027-03-14T12:00Z", "2027-03-14T05:00Z", "2027-03-15T04:00Z"),
            ("America/New_York", Unit::Day, 1, "2027-11-07T12:00Z", "2027-11-07T04:00Z", "2027-11-08T05:00Z"),
            // This day has no midnight.
            ("America/Santiago", Unit::Day, 1, "2026-09-06T12:00Z", "2026-09-06T04:00Z", "2026-09-07T03:00Z"),
            ("europe/paris", Unit::Week, 1, "2027-03-28T21:59Z", "2027-03-21T23:00Z", "2027-03-28T22:00Z"),
            ("Asia/Kolkata", Unit::Month, 1, "2028-02-29T18:29Z", "2028-01-31T18:30Z", "2028-02-29T18:30Z"),
            ("UTC", Unit::Month, 3, "2027-05-05T00:00Z", "2027-04-01T00:00Z", "2027-07-01T00:00Z"),
            ("Pacific/Auckland", Unit::Year, 1, "2026-12-31T11:00Z", "2026-12-31T11:00Z", "2027-12-31T11:00Z"),
        ];
        for (zone, unit, multiplier, now, start, end) in cases {
            let calendar = Calendar::get(zone, unit, multiplier).unwrap();
            assert_eq!(calendar.period(at(now)), (at(start), at(end)), "{zone} at {now}");
        }
    }

    #[test]
    fn unknown_zones_and_short_units_are_refused() {
        assert!(matches!(Calendar::get("Mars/Olympus", Unit::Day, 1), Err(CalendarError::UnknownZone(_))));
        assert!(matches!(Calendar::get("UTC", Unit::Hour, 1), Err(CalendarError::ShortUnit(_))));
    }
}
