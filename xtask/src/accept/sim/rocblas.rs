//! A sample of rocBLAS's own test cases.
//!
//! The test program takes its cases from a file of 1.6 million records and needs minutes to read
//! them, so it gets a copy that holds only the sample.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};

/// The file starts with a record of test patterns between two marks of this size.
const MARK_SIZE: usize = 8;
const SECOND_MARK: &[u8] = b"ROCblas\0";
/// A record starts with its function, its name and its category, each in a field of this size.
const TEXT_SIZE: usize = 64;
/// Where it has M, N and K, as 64-bit numbers.
const SIZES: usize = 344;

/// Cases for each function, evenly spread over the small ones of its `quick` category.
const CASES_EACH: usize = 12;
/// The matrix products get more, as they choose among thousands of kernels.
const CASES_EACH_PRODUCT: usize = 120;
const LARGEST_MATRIX_SIDE: i64 = 300;
const LONGEST_VECTOR: i64 = 40_000;
const LEVEL_1: [&str; 9] = ["asum", "axpy", "copy", "dot", "iam", "nrm2", "rot", "scal", "swap"];

/// Returns the content of a data file that holds the sample.
pub fn sample(all: &Path) -> Result<Vec<u8>> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(all)?);
    let mark = file.fill_buf()?.windows(MARK_SIZE).position(|bytes| bytes == SECOND_MARK);
    let record_size = mark.context("rocBLAS's test data has a new format")? - MARK_SIZE;
    let mut output = vec![0; record_size + 2 * MARK_SIZE];
    file.read_exact(&mut output)?;

    let mut by_function = BTreeMap::<String, Vec<Vec<u8>>>::new();
    let mut record = vec![0; record_size];
    while !file.fill_buf()?.is_empty() {
        file.read_exact(&mut record)?;
        let function = text(&record, 0);
        if text(&record, 2) == "quick" && runs_kernels(&function) && is_small(&function, &record) {
            by_function.entry(function).or_default().push(record.clone());
        }
    }
    for (function, records) in by_function {
        let wanted = if function.starts_with("gemm") { CASES_EACH_PRODUCT } else { CASES_EACH };
        let wanted = wanted.min(records.len());
        // The records cycle through types and options, so equal steps could miss some for ever.
        let stretch = records.len() / wanted;
        let pick = |index: usize| index * stretch + index * 7919 % stretch;
        (0..wanted).for_each(|index| output.extend(&records[pick(index)]));
    }
    Ok(output)
}

fn text(record: &[u8], field: usize) -> String {
    let bytes = record[field * TEXT_SIZE..][..TEXT_SIZE].split(|&byte| byte == 0).next();
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

/// The others only check arguments, log, or need 8-bit floats, which gfx1100 lacks.
fn runs_kernels(function: &str) -> bool {
    !["bad_arg", "logging", "_mode", "_ex3"].iter().any(|word| function.contains(word))
}

fn is_small(function: &str, record: &[u8]) -> bool {
    let on_vectors = LEVEL_1.iter().any(|start| function.starts_with(start));
    let limit = if on_vectors { LONGEST_VECTOR } else { LARGEST_MATRIX_SIDE };
    let (numbers, _) = record[SIZES..].as_chunks();
    let [m, n, k] = [0, 1, 2].map(|index| i64::from_le_bytes(numbers[index]));
    // Empty and negative sizes return before any kernel runs.
    m.min(n).min(k) > 0 && m.max(n).max(k) <= limit
}
