//! Certificates for the listeners.
