//! Seeded random transforms. A new size or type costs a compile and a new layout seldom does, so
//! each shape is tried in many layouts.

use std::time::Duration;

use fastrand::Rng;

use super::case::Domain::*;
use super::case::Precision::*;
use super::case::{Case, Domain, Embedding, Precision, Run, new_handle};
use super::prelude::*;

/// With room between the elements, the rows and the transforms.
fn loose(random: &mut Rng, lengths: Vec<usize>) -> Embedding {
    let lengths: Vec<_> = lengths.iter().map(|length| length + random.usize(0..3)).collect();
    let stride = random.usize(1..=3);
    let distance = lengths.iter().product::<usize>() * stride + random.usize(0..4);
    Embedding { lengths, stride, distance }
}

fn embedding(random: &mut Rng, case: &Case, side: usize, run: Run) -> Embedding {
    let lengths = case.lengths(side);
    match random.u8(0..6) {
        0 => case.basic_embedding(side, run.in_place),
        1 => Embedding::packed(lengths),
        // The transforms are interleaved, perhaps with other data.
        2 => Embedding { lengths, stride: case.batch + random.usize(0..2), distance: 1 },
        // The inputs overlap, as the frames of a spectrogram do.
        3 if side == 0 && case.domain != C2r => {
            Embedding { lengths, stride: 1, distance: random.usize(0..4) }
        }
        _ => loose(random, lengths),
    }
}

/// Counts the failures. The first two trials have the basic layout, one in each placement.
fn try_layouts(random: &mut Rng, shape: &Case, trials: usize) -> usize {
    let trial = |number| unsafe {
        let in_place = if number < 2 { number == 1 } else { random.bool() };
        let run = Run { in_place, inverse: random.bool() };
        let mut case = Case { batch: random.usize(1..=4), ..shape.clone() };
        if number >= 2 {
            let mut sides = [0, 1].map(|side| embedding(random, &case, side, run));
            if case.domain == C2c && random.bool() {
                sides[0] = sides[1].clone();
            }
            case.advanced = Some(sides);
        }
        let (plan, own_area) = (new_handle(), random.bool());
        cufftSetAutoAllocation(plan, (!own_area).into()).ok();
        let size = case.make(plan);
        // With exactly that much, the software GPU faults on an access beyond it.
        let area = if own_area && size > 0 { allocate(size) } else { 0 };
        if own_area {
            cufftSetWorkArea(plan, area as _).ok();
        }
        let outcome = case.verify(plan, run);
        cufftDestroy(plan).ok();
        cuMemFree_v2(area).ok();
        outcome.inspect_err(|failure| println!("{case:?} {run:?}: {failure}")).err()
    };
    (0..trials).filter_map(trial).count()
}

fn try_shapes(seed: u64, shapes: &[(Domain, Precision, &[usize])], trials: usize) {
    scenario().within(Duration::from_secs(3600)).in_context(|| {
        let mut random = Rng::with_seed(seed);
        let shapes = shapes
            .iter()
            .map(|&(domain, precision, sizes)| Case::basic(domain, precision, sizes, 1));
        assert_eq!(shapes.map(|shape| try_layouts(&mut random, &shape, trials)).sum::<usize>(), 0);
    });
}

#[test]
fn a_few_shapes_in_random_layouts() {
    try_shapes(1, &[(C2c, Single, &[8]), (R2c, Double, &[3, 4]), (C2r, Single, &[7])], 8);
}

#[test]
fn bfloat16_in_random_layouts() {
    try_shapes(8, &[(C2c, Bfloat, &[8])], 4);
}

#[test]
#[ignore = "compiles many plans"]
fn real_transforms_in_bfloat16() {
    try_shapes(9, &[(R2c, Bfloat, &[8, 16]), (C2r, Bfloat, &[32]), (C2r, Bfloat, &[2, 4, 4])], 5);
}

#[test]
fn real_rows_of_even_length_may_start_at_odd_places() {
    scenario().in_context(|| unsafe {
        for (row, distance) in [(5, 16), (4, 13)] {
            let input = Embedding { lengths: vec![3, row], stride: 1, distance };
            let advanced = Some([input, Embedding::packed(vec![3, 3])]);
            let case = Case { advanced, ..Case::basic(R2c, Double, &[3, 4], 2) };
            case.passes(case.plan(), Run { in_place: false, inverse: false });
        }
    });
}

#[test]
#[ignore = "compiles many plans"]
fn random_shapes_in_random_layouts() {
    const LENGTHS: [usize; 14] = [1, 2, 3, 4, 5, 6, 7, 8, 12, 13, 16, 19, 30, 31];
    let mut random = Rng::with_seed(2);
    let mut shapes = Vec::new();
    for rank in 1..=3 {
        for domain in [C2c, R2c, C2r] {
            for precision in [Single, Double] {
                let sizes: Vec<_> = (0..rank).map(|_| random.choice(LENGTHS).unwrap()).collect();
                shapes.push((domain, precision, &*sizes.leak()));
            }
        }
    }
    try_shapes(3, &shapes, 6);
}

#[test]
#[ignore = "compiles many plans"]
fn half_precision() {
    try_shapes(4, &[(C2c, Half, &[64]), (R2c, Half, &[8, 16]), (C2r, Half, &[32])], 5);
}

#[test]
#[ignore = "compiles many plans"]
fn lengths_of_one() {
    let shapes: [(_, _, &[_]); 5] = [
        (C2c, Single, &[1, 1]),
        (R2c, Single, &[1]),
        (C2r, Single, &[2]),
        (R2c, Single, &[4, 1]),
        (C2r, Single, &[4, 1, 1]),
    ];
    try_shapes(5, &shapes, 4);
}

#[test]
#[ignore = "compiles many plans"]
fn long_and_prime_lengths() {
    let shapes: [(_, _, &[_]); 4] = [
        (C2c, Single, &[16384]),
        (R2c, Single, &[20000]),
        (C2r, Double, &[127]),
        (C2c, Single, &[4099]),
    ];
    try_shapes(6, &shapes, 3);
}

#[test]
#[ignore = "compiles many plans"]
fn a_great_many_layouts() {
    let shapes: [(_, _, &[_]); 6] = [
        (C2c, Single, &[8]),
        (C2c, Single, &[4, 3]),
        (R2c, Double, &[3, 4]),
        (R2c, Single, &[7]),
        (C2r, Single, &[7]),
        (C2r, Single, &[3, 4]),
    ];
    try_shapes(7, &shapes, 100);
}
