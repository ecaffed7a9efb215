//! Rewrites that keep code away from the places where LLVM's back end goes wrong. The pipeline says
//! which versions need each.

pub mod carries;
pub mod division;
pub mod extremes;
pub mod fences;
pub mod fractions;
pub mod half_products;
pub mod irreducible;
pub mod joins;
pub mod narrow_loads;
pub mod permutes;
pub mod scalar_loads;
pub mod selects;
