//! Configuration, compiled into an immutable matcher that is swapped whole on reload.
