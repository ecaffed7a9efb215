//! No execution waits for the device, not even the first, in which rocFFT makes its plan.

use std::time::Duration;

use super::case::Domain::*;
use super::case::Precision::*;
use super::case::{Case, Run};
use super::plans::{small, strided};
use super::prelude::*;

/// Runs each case in a stream that is held up, and in others that must finish meanwhile.
fn run_beside_a_blocked_stream(cases: &[Case], placements: &[bool]) {
    scenario().within(Duration::from_secs(600)).in_context(|| unsafe {
        let streams = [stream(), stream(), blocking_stream(), LEGACY];
        let mut runs = Vec::new();
        for (number, case) in cases.iter().enumerate() {
            // The first plan of a length fills tables, so each stream gets to be the first.
            for stream in streams.iter().cycle().skip(number).take(streams.len()) {
                let plan = case.plan();
                cufftSetStream(plan, *stream).ok();
                for &in_place in placements {
                    let trial = case.prepare(Run { in_place, inverse: false }, runs.len() as u64);
                    runs.push((case, plan, *stream, trial));
                }
            }
        }
        let gate = Gate::close(streams[0]);
        for (case, plan, stream, trial) in &runs {
            case.execute(*plan, trial.input, trial.output, false).ok();
            if *stream == streams[0] {
                assert!(trial.is_untouched());
            } else {
                cuStreamSynchronize(*stream).ok();
                assert_eq!(trial.check(), Ok(()), "{case:?}");
            }
        }
        drop(gate);
        cuStreamSynchronize(streams[0]).ok();
        runs.iter().for_each(|(case, .., trial)| assert_eq!(trial.check(), Ok(()), "{case:?}"));
    });
}

#[test]
fn no_execution_waits_for_a_blocked_stream() {
    let real = [Case::basic(R2c, Double, &[3, 4], 1), Case::basic(C2r, Single, &[7], 1)];
    let complex = [small(2), strided(), Case { precision: Bfloat, ..small(2) }];
    run_beside_a_blocked_stream(&[&complex[..], &real].concat(), &[false]);
}

#[test]
fn nor_does_the_end_of_the_process() {
    scenario().in_context(|| unsafe {
        let case = small(2);
        let trial = case.prepare(Run { in_place: false, inverse: false }, 0);
        case.execute(case.plan(), trial.input, trial.output, false).ok();
        cuCtxSynchronize().ok();
        assert_eq!(trial.check(), Ok(()));
        drop(trial);
        std::mem::forget(Gate::close(stream()));
    });
}

/// Among them are long ones and primes, which have further tables and work areas of rocFFT's.
#[test]
#[ignore = "compiles many plans"]
fn nor_does_a_plan_that_changes_its_placement() {
    let cases = [
        Case::basic(C2c, Single, &[16384], 1),
        Case::basic(C2r, Double, &[127], 2),
        Case::basic(C2c, Single, &[4099], 1),
        Case::basic(R2c, Half, &[8, 16], 1),
        Case::basic(C2c, Double, &[2, 3, 4], 2),
    ];
    run_beside_a_blocked_stream(&cases, &[false, true]);
}
