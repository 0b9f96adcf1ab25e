//! End-to-end tests, a module for each topic. They share one executable so that it links once.
