//! Every routine that computes, with its reference.

use super::dense::Type::{self, *};
use super::prelude::*;
use super::trial::{Interface, Trial, Types};
use super::{level1, level2, level3, solvers};

/// Names in which braces expand as in a shell, the reference, and the types of the input, the output
/// and the scalars. With no types, a name's first letters give them.
pub type Row = (&'static str, Reference, &'static [[Type; 3]]);
pub type Reference = fn(&mut Trial);

const REAL: &[[Type; 3]] = &[[S; 3], [D; 3]];
const PLAIN: &[[Type; 3]] = &[[S; 3], [D; 3], [C; 3], [Z; 3]];
const SCALED: &[[Type; 3]] = &[[H, H, S], [T, T, S], [S; 3], [D; 3], [C; 3], [Z; 3]];
const ROTATED: &[[Type; 3]] =
    &[[H; 3], [T; 3], [S; 3], [D; 3], [C; 3], [Z; 3], [C, C, S], [Z, Z, D]];
const SINGLE: &[[Type; 3]] = &[[H, H, S], [T, T, S], [I8, S, S], [H, S, S], [T, S, S], [S; 3]];
const COMPLEX: &[[Type; 3]] = &[[C8, C, C], [C; 3]];
const OTHER_PRODUCTS: &[[Type; 3]] = &[[H; 3], [I8, I32, I32], [D; 3], [Z; 3]];

pub const LEVEL_1: &[Row] = &[
    ("I{s,d,c,z}am{ax,in}_v2{,_64}", level1::extreme, &[]),
    ("{S,D,Sc,Dz}{asum,nrm2}_v2{,_64}", level1::norm, &[]),
    ("{S,D,C,Z}axpy_v2{,_64}", level1::axpy, &[]),
    ("{S,D,C,Z}{copy,swap}_v2{,_64}", level1::copy_or_swap, &[]),
    ("{{S,D}dot,{C,Z}dot{u,c}}_v2{,_64}", level1::dot, &[]),
    ("{S,D,C,Z,Cs,Zd}rot_v2{,_64}", level1::rot, &[]),
    ("{S,D,C,Z}rotg_v2", level1::rotg, &[]),
    ("{S,D}rotm_v2{,_64}", level1::rotm, &[]),
    ("{S,D}rotmg_v2", level1::rotmg, &[]),
    ("{S,D,C,Z,Cs,Zd}scal_v2{,_64}", level1::scal, &[]),
    ("Iam{ax,in}Ex{,_64}", level1::extreme, PLAIN),
    ("AsumEx{,_64}", level1::norm, PLAIN),
    ("Nrm2Ex{,_64}", level1::norm, SCALED),
    ("AxpyEx{,_64}", level1::axpy, SCALED),
    ("{Copy,Swap}Ex{,_64}", level1::copy_or_swap, PLAIN),
    ("Dot{,c}Ex{,_64}", level1::dot, SCALED),
    ("RotEx{,_64}", level1::rot, ROTATED),
    ("RotmEx{,_64}", level1::rotm, REAL),
    ("ScalEx{,_64}", level1::scal, SCALED),
];

pub const LEVEL_2: &[Row] = &[
    ("{S,D,C,Z}gemv_v2{,_64}", level2::gemv, &[]),
    ("{S,D,C,Z,HSH,HSS,TST,TSS}gemv{,Strided}Batched{,_64}", level2::gemv, &[]),
    ("{S,D,C,Z}gbmv_v2{,_64}", level2::gbmv, &[]),
    ("{{S,D}s{y,b,p},{C,Z}{sy,he,hb,hp}}mv_v2{,_64}", level2::symv, &[]),
    ("{S,D,C,Z}t{r,b,p}{m,s}v_v2{,_64}", level2::triangular, &[]),
    ("{{S,D}ger,{C,Z}ger{u,c}}_v2{,_64}", level2::ger, &[]),
    ("{{S,D}s{y,p},{C,Z}{sy,he,hp}}r_v2{,_64}", level2::rank_one, &[]),
    ("{{S,D}s{y,p},{C,Z}{sy,he,hp}}r2_v2{,_64}", level2::rank_two, &[]),
];

pub const LEVEL_3: &[Row] = &[
    ("{{S,D,C,Z}sy,{C,Z}he}mm_v2{,_64}", level3::symm, &[]),
    ("{{S,D,C,Z}sy,{C,Z}he}r{k_v2,2k_v2,kx}{,_64}", level3::update, &[]),
    ("C{sy,he}rk{,3m}Ex{,_64}", level3::update, COMPLEX),
    ("{S,D,C,Z}trmm_v2{,_64}", level3::triangular, &[]),
    ("{S,D,C,Z}geam{,_64}", level3::geam, &[]),
    ("{S,D,C,Z}dgmm{,_64}", level3::dgmm, &[]),
];

pub const PRODUCTS: &[Row] = &[
    ("{{S,D,C,Z}gemm_v2,Hgemm,{C,Z}gemm3m}{,_64}", level3::gemm, &[]),
    ("{{H,S,D,C,Z}gemm,Cgemm3m}{,Strided}Batched{,_64}", level3::gemm, &[]),
    ("{Sgemm,Gemm{,Batched,StridedBatched}}Ex{,_64}", level3::gemm, SINGLE),
    ("{Cgemm{,3m},Gemm{,Batched,StridedBatched}}Ex{,_64}", level3::gemm, COMPLEX),
    ("Gemm{,Batched,StridedBatched}Ex{,_64}", level3::gemm, OTHER_PRODUCTS),
    ("{S,D}gemmGroupedBatched{,_64}", level3::grouped, &[]),
    ("GemmGroupedBatchedEx{,_64}", level3::grouped, &[[H, H, S], [T, T, S], [S; 3], [D; 3]]),
    ("{S,D,C,Z}trsm{_v2,Batched}{,_64}", level3::triangular, &[]),
];

pub const SOLVERS: &[Row] = &[
    ("{S,D,C,Z}getrfBatched", solvers::getrf, &[]),
    ("{S,D,C,Z}getrsBatched", solvers::getrs, &[]),
    ("{S,D,C,Z}{getri,matinv}Batched", solvers::invert, &[]),
    ("{S,D,C,Z}geqrfBatched", solvers::geqrf, &[]),
    ("{S,D,C,Z}gelsBatched", solvers::gels, &[]),
    ("{S,D,C,Z}{tpttr,trttp}", level2::packing, &[]),
];

pub const TILED: &[Row] = &[
    ("Xt{S,D,C,Z}gemm", level3::gemm, &[]),
    ("Xt{{S,D,C,Z}s{y,p},{C,Z}he}mm", level3::symm, &[]),
    ("Xt{{S,D,C,Z}sy,{C,Z}he}r{k,2k,kx}", level3::update, &[]),
    ("Xt{S,D,C,Z}tr{m,s}m", level3::triangular, &[]),
];

pub fn expand(pattern: &str) -> Vec<String> {
    let Some((start, rest)) = pattern.split_once('}') else { return vec![pattern.into()] };
    let (start, choices) = start.rsplit_once('{').unwrap();
    let mut names = Vec::new();
    for name in choices.split(',').flat_map(|choice| expand(&format!("{start}{choice}{rest}"))) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn types_in(name: &str) -> [Type; 3] {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let letter = |index: usize| match name.as_bytes()[index].to_ascii_uppercase() {
        b'H' => H,
        b'T' => T,
        b'S' => S,
        b'D' => D,
        b'C' => C,
        _ => Z,
    };
    if starts(&["HS", "TS"]) {
        [letter(0), letter(2), S]
    } else if starts(&["I", "Scasum", "Scnrm2", "Dz"]) {
        [letter(1); 3]
    } else if starts(&["Csscal", "Csrot", "Zdscal", "Zdrot"]) {
        [letter(0), letter(0), letter(1)]
    } else {
        [letter(0); 3]
    }
}

/// Each routine that `wanted` picks, in each of its types, with its reference.
pub fn routines(
    rows: &[Row],
    wanted: impl Fn(&str, Types) -> bool,
) -> Vec<(String, Types, Reference)> {
    let mut found = Vec::new();
    for &(pattern, reference, listed) in rows {
        for name in expand(pattern) {
            let implied = [types_in(name.trim_start_matches("Xt"))];
            for &[input, output, scalar] in if listed.is_empty() { &implied } else { listed } {
                let types = Types { input, output, scalar };
                found.extend(wanted(&name, types).then(|| (name.clone(), types, reference)));
            }
        }
    }
    found
}

/// This many calls of each such routine, each with its round.
pub fn trials(
    rows: &[Row],
    rounds: u64,
    is_legacy: bool,
    wanted: impl Fn(&str, Types) -> bool,
) -> impl Iterator<Item = (Trial, u64)> {
    routines(rows, wanted).into_iter().flat_map(move |(name, types, reference)| {
        (0..rounds).map(move |round| {
            let (name, interface) = match name.strip_prefix("Xt") {
                Some(name) => (name, Interface::Tiled),
                None => (&*name, if is_legacy { Interface::Legacy } else { Interface::Handles }),
            };
            let mut trial = Trial::new(name, interface, types, round);
            // These are more than a panel of ours, or too large for rocBLAS's simplest `trsm`.
            if round >= LARGE_ROUNDS {
                trial.sizes = &[5, 70, 261, 290];
            }
            reference(&mut trial);
            (trial, round)
        })
    })
}

/// The rounds from this one on have larger matrices.
pub const LARGE_ROUNDS: u64 = 4;

pub fn all_pass(outcomes: impl Iterator<Item = Result<(), String>>) {
    let (mut calls, mut failures) = (0, 0);
    for outcome in outcomes {
        calls += 1;
        failures += usize::from(outcome.inspect_err(|problem| println!("{problem}")).is_err());
    }
    assert!(calls > 0 && failures == 0, "{failures} of {calls} calls went wrong");
}

/// Tries each routine that `wanted` picks this many times. In every four rounds, each pointer mode
/// has one call on a stream and one in a graph.
pub fn check(rows: &[Row], rounds: u64, wanted: impl Fn(&str, Types) -> bool) {
    let (handle, stream) = (handle(), stream());
    unsafe { cublasSetStream_v2(handle, stream) }.ok();
    let run = |(trial, round): (Trial, u64)| unsafe {
        trial.run(handle, stream, matches!(round % 4, 0 | 3))
    };
    all_pass(trials(rows, rounds, false, wanted).map(run));
    unsafe { cublasDestroy_v2(handle) }.ok();
}
