//! `cargo xtask bench`: our figures beside a baseline's, from one run.

crate::suite::suites! {}
