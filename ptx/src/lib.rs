//! Parses and checks PTX.
