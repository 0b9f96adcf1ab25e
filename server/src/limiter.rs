mod calendar;
mod limit;
mod name;
mod window;

pub use calendar::{Calendar, CalendarError};
pub use limit::{Limit, OnStoreFailure, Overshoot};
pub use name::CounterName;
pub use window::{Micros, Refill, SECOND, Unit, Window};
