//! Rewrites that keep code away from the places where LLVM's back end goes wrong. The pipeline says
//! which versions need each.

pub mod all_ones;
pub mod carries;
pub mod division;
pub mod extremes;
pub mod fences;
pub mod fractions;
pub mod half_products;
pub mod irreducible;
pub mod joins;
pub mod loop_spills;
pub mod medians;
pub mod narrow_loads;
pub mod negative_zeros;
pub mod permutes;
pub mod scalar_loads;
pub mod selects;
pub mod shared_conditions;
pub mod sign_extensions;
pub mod zero_dividends;
