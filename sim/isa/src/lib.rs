//! Executes RDNA machine code.
