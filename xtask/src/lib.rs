//! Set-up, code generation, tests and packaging.
