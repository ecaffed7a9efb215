//! cuSPARSE, against dense arithmetic on the CPU.
//!
//! A check draws its operands, layouts and pointer mode from a seed. The quick tests run each check
//! for a few seeds, and the ignored ones for many. The quick ones also hold a stream blocked
//! throughout, and so hang if any call waits for the device, or an asynchronous one for its stream.
//!
//! On NVIDIA's library, a case ends where that returns `CUSPARSE_STATUS_NOT_SUPPORTED`.

// Each test is one long exercise of a C interface.
#![allow(clippy::undocumented_unsafe_blocks)]

/// Calls the S, D, C or Z form of a function. Each argument must have its parameter's C type.
macro_rules! typed {
    ($kind:expr, $name:expr, $($argument:expr),*) => {{
        let letter = ["S", "D", "C", "Z"][FLOATS.iter().position(|it| *it == $kind).unwrap()];
        by_name!(format!("{letter}{}", $name), $($argument),*)
    }};
}

macro_rules! by_name {
    (@blank $argument:expr) => { _ };
    ($name:expr, $($argument:expr),*) => {{
        let address = symbol_of(c"libcusparse.so.12", &format!("cusparse{}", $name));
        #[allow(clippy::missing_transmute_annotations)]
        let function: unsafe extern "C" fn($(by_name!(@blank $argument)),*) -> cusparseStatus_t =
            std::mem::transmute(address);
        function($($argument),*)
    }};
}

/// For each check, a quick test and a long one, with this many seeds each.
macro_rules! seeded {
    ($scenario:path; $($check:ident: $quick:literal, $long:literal;)*) => {
        #[test]
        fn agree_with_the_cpu() {
            beside_a_held_stream($scenario(), &[$((stringify!($check), $check, 0..$quick)),*]);
        }

        $(mod $check {
            use super::*;

            #[test]
            #[ignore = "takes long"]
            fn agrees_with_the_cpu_for_many_seeds() {
                with_seeds($scenario(), &[(stringify!($check), super::$check, $quick..$long)]);
            }
        })*
    };
}

mod analysis;
mod banded;
mod conversions;
mod descriptors;
mod ell;
mod errors;
mod factors;
mod graphs;
mod ordering;
pub mod prelude;
mod products;
mod sparse_results;
mod triangular;
