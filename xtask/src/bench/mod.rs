//! `cargo xtask bench`: our figures beside a baseline's, from one run.

mod sim;

crate::suite::suites! {
    sim,
}
