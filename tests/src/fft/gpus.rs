//! Plans over several GPUs: their results, and where each element lies by NVIDIA's manual.

use std::time::Duration;

use super::case::Domain::*;
use super::case::Precision::*;
use super::case::{Case, Embedding, Run, Trial, new_handle, result};
use super::plans::small;
use super::prelude::*;

type Descriptor = *mut cudaLibXtDesc;

const INPLACE: cufftXtSubFormat = CUFFT_XT_FORMAT_INPLACE;
const SHUFFLED: cufftXtSubFormat = CUFFT_XT_FORMAT_INPLACE_SHUFFLED;
const SHUFFLED_INPUT: cufftXtSubFormat = CUFFT_XT_FORMAT_1D_INPUT_SHUFFLED;
const IN_PLACE: Run = Run { in_place: true, inverse: false };

fn on_gpus(gpus: &'static str) -> Scenario {
    keeping_kernels(Scenario::on(gpus)).within(Duration::from_secs(1200))
}

fn on_two() -> Scenario {
    on_gpus("gfx1100,gfx1100")
}

fn handle_on(gpus: &[i32]) -> cufftHandle {
    let plan = new_handle();
    unsafe { cufftXtSetGPUs(plan, gpus.len() as i32, gpus.as_ptr().cast_mut()) }.ok();
    plan
}

/// A case and its plan.
struct Spread {
    case: Case,
    plan: cufftHandle,
    gpus: Vec<i32>,
    work_sizes: Vec<usize>,
}

impl Spread {
    fn new(case: Case, gpus: &[i32]) -> Self {
        let (plan, mut work_sizes) = (handle_on(gpus), vec![usize::MAX; gpus.len()]);
        unsafe { case.try_make(plan, work_sizes.as_mut_ptr()) }.ok();
        Self { case, plan, gpus: gpus.into(), work_sizes }
    }

    fn allocate(&self, format: cufftXtSubFormat) -> Descriptor {
        let descriptor: Descriptor = result(|out| unsafe { cufftXtMalloc(self.plan, out, format) });
        let inner = unsafe { &*(*descriptor).descriptor };
        assert_eq!(inner.GPUs[..inner.nGPUs as usize], self.gpus);
        for gpu in (0..self.gpus.len()).filter(|gpu| inner.size[*gpu] > 0) {
            let home = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
            assert_eq!(pointer_attribute::<i32>(home, inner.data[gpu] as u64), self.gpus[gpu]);
        }
        descriptor
    }

    /// The size of a side on the host.
    fn bytes(&self, side: usize, run: Run) -> usize {
        let parts = if self.case.is_real(side) { 1 } else { 2 };
        let each = self.case.basic_embedding(side, run.in_place).distance;
        self.case.batch * each * parts * self.case.precision.bytes()
    }

    /// Returns what it has copied.
    fn scatter(&self, trial: &Trial, run: Run, to: Descriptor) -> Vec<u8> {
        let mut whole = read::<u8>(trial.input, self.bytes(0, run));
        let kind = CUFFT_COPY_HOST_TO_DEVICE;
        unsafe { cufftXtMemcpy(self.plan, to.cast(), whole.as_mut_ptr().cast(), kind) }.ok();
        whole
    }

    /// Checks the result, and returns it.
    #[track_caller]
    fn gather(&self, trial: &Trial, run: Run, from: Descriptor) -> Vec<u8> {
        let (mut whole, kind) = (vec![0_u8; self.bytes(1, run)], CUFFT_COPY_DEVICE_TO_HOST);
        unsafe { cufftXtMemcpy(self.plan, whole.as_mut_ptr().cast(), from.cast(), kind) }.ok();
        write(trial.output, &whole);
        assert_eq!(trial.check(), Ok(()), "{:?} {run:?}", self.case);
        whole
    }

    /// Through the function for its type.
    #[track_caller]
    fn execute(&self, from: Descriptor, to: Descriptor, run: Run) {
        let (plan, sign) = (self.plan, if run.inverse { 1 } else { CUFFT_FORWARD });
        unsafe {
            match (self.case.domain, self.case.precision) {
                (C2c, Single) => cufftXtExecDescriptorC2C(plan, from, to, sign),
                (R2c, Single) => cufftXtExecDescriptorR2C(plan, from, to),
                (C2r, Single) => cufftXtExecDescriptorC2R(plan, from, to),
                (C2c, _) => cufftXtExecDescriptorZ2Z(plan, from, to, sign),
                (R2c, _) => cufftXtExecDescriptorD2Z(plan, from, to),
                (C2r, _) => cufftXtExecDescriptorZ2D(plan, from, to),
            }
        }
        .ok();
    }

    /// For each GPU, the place in the whole array of each complex number of an array in place.
    fn places(&self, format: cufftXtSubFormat) -> Vec<Vec<usize>> {
        let (gpus, lengths) =
            (self.gpus.len(), self.case.lengths(usize::from(self.case.domain == R2c)));
        let total = self.case.batch * lengths.iter().product::<usize>();
        if format != INPLACE && lengths.len() == 1 {
            return (0..gpus).map(|gpu| self.strings(gpu, format)).collect();
        }
        // The length of the axis that is dealt out, and its stride.
        let (length, stride) = match format {
            _ if self.case.batch > 1 => (self.case.batch, total / self.case.batch),
            INPLACE => (lengths[0], total / lengths[0]),
            _ => (lengths[1], total / lengths[0] / lengths[1]),
        };
        let mut owners = Vec::from_iter((0..length).map(|at| at % gpus));
        owners.sort();
        let of = |gpu| (0..total).filter(|at| owners[at / stride % length] == gpu).collect();
        (0..gpus).map(of).collect()
    }

    /// The same for a single transform of one dimension, from the factors that the plan reports.
    fn strings(&self, gpu: usize, format: cufftXtSubFormat) -> Vec<usize> {
        let query =
            |out: *mut _| unsafe { cufftXtQueryPlan(self.plan, out as _, CUFFT_QUERY_1D_FACTORS) };
        let factors: cufftXt1dFactors = result(query);
        let cufftXt1dFactors { size, factor1, factor2, stringCount: strings, .. } = factors;
        assert_eq!(
            [size, factor1 * factor2, strings * factors.stringLength],
            [self.case.sizes[0] as i64; 3]
        );
        let (gpus, width) = (self.gpus.len() as i64, factor2 / strings);
        let place = |at: i64| {
            let string = (at >> factors.stringShift) + gpu as i64 * strings / gpus;
            if format == SHUFFLED_INPUT {
                return (at & factors.stringMask) / width * factor2 + string * width + at % width;
            }
            let substring = (at >> factors.substringShift) & factors.factor2Mask;
            (at & factors.substringMask)
                + (string << factors.substringShift)
                + (substring << factors.factor1Shift)
        };
        (0..size / gpus).map(|at| place(at) as usize).collect()
    }

    #[track_caller]
    fn expect_order(&self, descriptor: Descriptor, format: cufftXtSubFormat, whole: &[u8]) {
        let (outer, size) = (unsafe { &*descriptor }, 2 * self.case.precision.bytes());
        assert_eq!(outer.subFormat, format.0 as i32);
        for (gpu, places) in self.places(format).iter().enumerate().filter(|it| !it.1.is_empty()) {
            let expected =
                Vec::from_iter(places.iter().flat_map(|at| whole[at * size..][..size].to_vec()));
            let piece = unsafe { (*outer.descriptor).data[gpu] } as u64;
            assert!(read::<u8>(piece, expected.len()) == expected, "GPU {gpu} of {:?}", self.case);
        }
    }

    /// Follows the data from the host through a transform in place, and a copy into natural order.
    fn passes(&self, [before, after]: [cufftXtSubFormat; 2], inverse: bool) {
        let run = Run { inverse, ..IN_PLACE };
        let (trial, [data, natural]) =
            (self.case.prepare(run, 3), [before, INPLACE].map(|it| self.allocate(it)));
        self.expect_order(data, before, &self.scatter(&trial, run, data));
        self.execute(data, data, run);
        let whole = self.gather(&trial, run, data);
        self.expect_order(data, after, &whole);
        unsafe {
            cufftXtMemcpy(self.plan, natural.cast(), data.cast(), CUFFT_COPY_DEVICE_TO_DEVICE)
        }
        .ok();
        self.expect_order(natural, INPLACE, &whole);
        self.expect_order(data, after, &whole);
        [data, natural].into_iter().for_each(|it| unsafe { cufftXtFree(it) }.ok());
    }

    fn passes_out_of_place(&self) {
        let run = Run { in_place: false, inverse: false };
        let trial = self.case.prepare(run, 4);
        let [from, to] =
            [CUFFT_XT_FORMAT_INPUT, CUFFT_XT_FORMAT_OUTPUT].map(|it| self.allocate(it));
        self.scatter(&trial, run, from);
        self.execute(from, to, run);
        self.gather(&trial, run, to);
    }

    fn passes_from_both_orders(&self) {
        self.passes([INPLACE, SHUFFLED], false);
        self.passes([SHUFFLED, INPLACE], true);
    }
}

/// These two need the same two kernels of rocFFT's.
fn square() -> Case {
    Case::basic(C2c, Single, &[8, 8], 1)
}

fn line() -> Case {
    Case::basic(C2c, Single, &[64], 1)
}

#[test]
fn each_gpu_gets_whole_members_of_a_batch() {
    on_two().in_context(|| {
        for (batch, gpus) in [(5, &[1, 0][..]), (2, &[0, 1, 0])] {
            let spread = Spread::new(small(batch), gpus);
            spread.passes([INPLACE; 2], false);
            spread.passes_out_of_place();
        }
    });
}

#[test]
fn a_single_transform_is_left_in_shuffled_order() {
    on_two().in_context(|| {
        let context = current();
        for gpus in [&[0, 1][..], &[1, 0, 1]] {
            let spread = Spread::new(square(), gpus);
            spread.passes([INPLACE, SHUFFLED], false);
            spread.passes([SHUFFLED, INPLACE], false);
        }
        let spread = Spread::new(line(), &[0, 1]);
        spread.passes([INPLACE, SHUFFLED], false);
        spread.passes([SHUFFLED_INPUT, SHUFFLED], false);
        assert_eq!(current(), context);
    });
}

#[test]
fn takes_the_program_s_own_descriptors_and_work_areas() {
    on_two().in_context(|| unsafe {
        let spread = Spread::new(square(), &[0, 1]);
        let Spread { case, plan, work_sizes, .. } = &spread;
        let sizes = |ask: &dyn Fn(*mut usize) -> _| result(|out: *mut [usize; 2]| ask(out.cast()));
        assert_eq!(sizes(&|out| cufftGetSize(*plan, out)), work_sizes[..]);
        assert_eq!(
            sizes(&|out| cufftGetSize2d(handle_on(&[0, 1]), 8, 8, CUFFT_C2C, out)),
            work_sizes[..]
        );

        let (mut inner, mut areas) =
            (cudaXtDesc { nGPUs: 2, ..Default::default() }, [null_mut(); 2]);
        for gpu in [1, 0] {
            cuCtxSetCurrent(get(|out| cuDevicePrimaryCtxRetain(out, gpu as i32))).ok();
            (inner.GPUs[gpu], inner.size[gpu], inner.data[gpu]) =
                (gpu as i32, 256, allocate(256) as _);
            areas[gpu] = upload(&vec![0_u8; work_sizes[gpu]]) as *mut c_void;
        }
        let data = &mut cudaLibXtDesc {
            descriptor: &mut inner,
            subFormat: INPLACE.0 as i32,
            ..Default::default()
        };
        let trial = case.prepare(IN_PLACE, 1);
        spread.scatter(&trial, IN_PLACE, data);
        cufftSetAutoAllocation(*plan, 0).ok();
        cufftXtExecDescriptor(*plan, data, data, CUFFT_FORWARD).is(CUFFT_NO_WORKSPACE);
        spread.scatter(&trial, IN_PLACE, data);
        cufftXtSetWorkArea(*plan, areas.as_mut_ptr()).ok();
        cufftXtExecDescriptor(*plan, data, data, CUFFT_FORWARD).ok();
        spread.gather(&trial, IN_PLACE, data);
        assert!(areas.iter().all(|area| read::<u64>(*area as u64, 8) != [0; 8]));
        cufftXtFree(data).is(CUFFT_INVALID_VALUE);
    });
}

#[test]
fn runs_in_the_order_of_a_stream_of_any_gpu_and_in_its_graphs() {
    on_two().in_context(|| unsafe {
        let (spread, stream) = (Spread::new(line(), &[1, 0]), stream());
        let (trial, data) = (line().prepare(IN_PLACE, 1), spread.allocate(INPLACE));
        let input = spread.scatter(&trial, IN_PLACE, data);
        cufftSetStream(spread.plan, stream).ok();
        let gate = Gate::close(stream);
        spread.execute(data, data, IN_PLACE);
        (*data).subFormat = INPLACE.0 as i32;
        spread.expect_order(data, INPLACE, &input);
        (*data).subFormat = SHUFFLED.0 as i32;
        drop(gate);
        cuStreamSynchronize(stream).ok();
        let output = spread.gather(&trial, IN_PLACE, data);

        (*data).subFormat = INPLACE.0 as i32;
        trial.restore();
        spread.scatter(&trial, IN_PLACE, data);
        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        spread.execute(data, data, IN_PLACE);
        let graph = get(|out| cuStreamEndCapture(stream, out));
        cuGraphLaunch(get(|out| cuGraphInstantiateWithFlags(out, graph, 0)), stream).ok();
        cuStreamSynchronize(stream).ok();
        spread.expect_order(data, SHUFFLED, &output);
    });
}

#[test]
fn refuses_what_does_not_fit_a_plan() {
    let log = [
        "power of two",
        "16-bit numbers on several GPUs is not supported",
        "strides on several GPUs is not supported",
        "without a descriptor",
        "cufftSetWorkArea is not for",
        "only for an FFT plan on several GPUs",
        "no data in the format",
        "only in place",
        "cannot start from",
        "too small",
        "other GPUs",
    ];
    on_two().logging(&log).in_context(|| unsafe {
        let set = |plan, gpus: &[i32]| cufftXtSetGPUs(plan, gpus.len() as i32, gpus.as_ptr() as _);
        set(new_handle(), &[0]).is(CUFFT_INVALID_VALUE);
        set(new_handle(), &[0, 2]).is(CUFFT_INVALID_DEVICE);
        set(small(1).plan(), &[0, 1]).is(CUFFT_INVALID_PLAN);
        let loose = Embedding { lengths: vec![8], stride: 2, distance: 16 };
        for (case, status) in [
            (Case::basic(C2c, Single, &[96], 1), CUFFT_INVALID_SIZE),
            (Case::basic(R2c, Single, &[64], 1), CUFFT_INVALID_SIZE),
            (Case::basic(C2c, Half, &[64], 2), CUFFT_NOT_SUPPORTED),
            (Case { advanced: Some([loose.clone(), loose]), ..small(2) }, CUFFT_NOT_SUPPORTED),
        ] {
            case.try_make(handle_on(&[0, 1]), ignored::<[usize; 2]>().cast()).is(status);
        }
        let (spread, array) = (Spread::new(line(), &[0, 1]), allocate(512));
        let run = |from, to| cufftXtExecDescriptor(spread.plan, from, to, CUFFT_FORWARD);
        line().execute(spread.plan, array, array, false).is(CUFFT_INVALID_PLAN);
        cufftSetWorkArea(spread.plan, array as _).is(CUFFT_INVALID_PLAN);
        cufftXtMalloc(small(1).plan(), ignored(), INPLACE).is(CUFFT_INVALID_PLAN);
        cufftXtMalloc(spread.plan, ignored(), CUFFT_XT_FORMAT_INPUT).is(CUFFT_INVALID_VALUE);
        let factors = ignored::<cufftXt1dFactors>().cast();
        cufftXtQueryPlan(Spread::new(square(), &[0, 1]).plan, factors, CUFFT_QUERY_1D_FACTORS)
            .is(CUFFT_INVALID_PLAN);

        let [natural, shuffled] = [INPLACE, SHUFFLED].map(|format| spread.allocate(format));
        run(natural, null_mut()).is(CUFFT_INVALID_VALUE);
        run(natural, shuffled).is(CUFFT_EXEC_FAILED);
        run(shuffled, shuffled).is(CUFFT_INVALID_TYPE);
        (*(*natural).descriptor).size[1] -= 8;
        run(natural, natural).is(CUFFT_INVALID_VALUE);
        (*(*natural).descriptor).GPUs[1] = 0;
        run(natural, natural).is(CUFFT_INVALID_DEVICE);

        let piece = (*(*shuffled).descriptor).data[1] as u64;
        cufftDestroy(spread.plan).ok();
        cufftXtFree(shuffled).ok();
        cuMemFree_v2(piece).invalid();
        cufftXtFree(shuffled).is(CUFFT_INVALID_VALUE);
    });
}

/// With sizes that NVIDIA's library takes too.
#[test]
#[ignore = "compiles many plans"]
fn one_gpu_may_stand_for_several() {
    scenario().within(Duration::from_secs(1200)).in_context(|| {
        let spread = |domain, sizes: &[usize], batch, gpus| {
            println!("{domain:?} of {batch} times {sizes:?} on {gpus} GPUs");
            Spread::new(Case::basic(domain, Single, sizes, batch), &vec![0; gpus])
        };
        for domain in [C2c, R2c, C2r] {
            spread(domain, &[64], 5, 2).passes([INPLACE; 2], false);
            spread(domain, &[64], 5, 3).passes_out_of_place();
        }
        spread(C2c, &[35, 32], 1, 3).passes_from_both_orders();
        spread(C2c, &[32, 35, 4], 1, 2).passes_from_both_orders();
        spread(R2c, &[35, 64], 1, 2).passes([INPLACE, SHUFFLED], false);
        spread(C2r, &[35, 64], 1, 2).passes([SHUFFLED, INPLACE], false);
        spread(R2c, &[32, 35, 64], 1, 2).passes_from_both_orders();
        spread(C2r, &[32, 35, 64], 1, 2).passes_from_both_orders();
        for gpus in [2, 4] {
            spread(C2c, &[1024], 1, gpus).passes([INPLACE, SHUFFLED], true);
            spread(C2c, &[1024], 1, gpus).passes([SHUFFLED_INPUT, SHUFFLED], false);
        }
    });
}

#[test]
#[ignore = "compiles many plans"]
fn batches_of_each_type() {
    on_two().in_context(|| {
        for (domain, precision, sizes) in
            [(R2c, Double, &[3, 4][..]), (C2r, Single, &[7]), (C2c, Double, &[2, 3, 4])]
        {
            let spread = Spread::new(Case::basic(domain, precision, sizes, 3), &[0, 1]);
            spread.passes([INPLACE; 2], false);
            spread.passes_out_of_place();
        }
    });
}

#[test]
#[ignore = "compiles many plans"]
fn slabs_of_each_type() {
    on_gpus("gfx1100,gfx1100,gfx1100").in_context(|| {
        for (domain, precision, sizes) in [
            (C2c, Double, &[7, 8, 3][..]),
            (C2c, Single, &[2, 32]),
            (R2c, Single, &[8, 12]),
            (C2r, Single, &[8, 7]),
            (R2c, Double, &[7, 4, 5]),
            (C2r, Double, &[7, 8, 4]),
        ] {
            Spread::new(Case::basic(domain, precision, sizes, 1), &[2, 0, 1])
                .passes_from_both_orders();
        }
    });
}

#[test]
#[ignore = "compiles many plans"]
fn lines_on_two_and_four_gpus() {
    on_two().in_context(|| {
        for (precision, size, gpus) in [
            (Double, 128, &[0, 1][..]),
            (Single, 1 << 13, &[0, 1, 1, 0]),
            (Single, 16, &[0, 1, 1, 0]),
        ] {
            let spread = Spread::new(Case::basic(C2c, precision, &[size], 1), gpus);
            spread.passes([INPLACE, SHUFFLED], true);
            spread.passes([SHUFFLED_INPUT, SHUFFLED], false);
        }
    });
}
