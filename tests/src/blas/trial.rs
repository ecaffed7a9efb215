//! One call of a routine: its arguments, the memory that they lead to, and what that must hold after.
//!
//! A reference draws the arguments in order, and says what it expects. Every other element must be
//! left as it was, and each argument that has a forbidden value is tried with that first.

use std::ops::Deref;

use zluda_devkit::nvidia;

use super::dense::{Dense, Number, Type, real};
use super::prelude::*;

const MEMBERS: usize = 3;

/// The types of a routine's inputs, of its outputs and of its scalars.
#[derive(Clone, Copy, Debug)]
pub struct Types {
    pub input: Type,
    pub output: Type,
    pub scalar: Type,
}

struct Buffer {
    element: Type,
    /// None on the host.
    device: Option<CUdeviceptr>,
    host: Vec<u128>,
    before: Vec<Number>,
    expected: Vec<Number>,
}

impl Buffer {
    fn bytes(&mut self) -> &mut [u8] {
        let length = self.before.len() * self.element.bytes();
        unsafe { std::slice::from_raw_parts_mut(self.host.as_mut_ptr().cast(), length) }
    }

    fn fill(&mut self) {
        let bytes: Vec<_> =
            self.before.iter().flat_map(|&value| self.element.encode(value)).collect();
        self.bytes().copy_from_slice(&bytes);
        self.device.inspect(|&address| write(address, &bytes));
    }

    /// The first element that is not as expected.
    fn mismatch(&mut self) -> Option<String> {
        let element = self.element;
        let bytes = match self.device {
            Some(address) => read(address, self.bytes().len()),
            None => self.bytes().to_vec(),
        };
        let found = bytes.chunks(element.bytes()).map(|bytes| element.decode(bytes));
        found.zip(&self.expected).enumerate().find_map(|(index, (found, expected))| {
            let is_close =
                (found - expected).norm() <= element.tolerance() * (1.0 + expected.norm());
            let agrees = is_close || found.is_nan() && expected.is_nan();
            (!agrees).then(|| format!("element {index} is {found}, not {expected}"))
        })
    }
}

/// An array among the arguments. It stands for its value, with zeros where nothing is stored.
pub struct Operand {
    pub value: Dense,
    buffer: usize,
    /// In the order of the value's elements.
    places: Vec<Option<usize>>,
}

impl Deref for Operand {
    type Target = Dense;
    fn deref(&self) -> &Dense {
        &self.value
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Handles,
    Legacy,
    /// cuBLASXt.
    Tiled,
}

pub struct Trial {
    pub name: String,
    pub types: Types,
    pub random: fastrand::Rng,
    /// The members of a batch.
    pub count: usize,
    pub interface: Interface,
    /// The sizes to choose from.
    pub sizes: &'static [usize],
    /// Likewise, the elements between two columns, and between two members.
    pub gaps: &'static [usize],
    pub scalars_on_device: bool,
    /// Whether the call waits for a result, which a graph cannot.
    pub waits: bool,
    /// Each with a value that is forbidden.
    arguments: Vec<(i64, Option<i64>)>,
    buffers: Vec<Buffer>,
}

impl Trial {
    /// Odd rounds have their scalars on the device, if the interface allows that.
    pub fn new(name: &str, interface: Interface, types: Types, round: u64) -> Self {
        let seed = name.bytes().fold(round, |seed, byte| seed.wrapping_mul(31) ^ u64::from(byte));
        Self {
            name: name.into(),
            types,
            random: fastrand::Rng::with_seed(seed),
            count: if name.contains("Batched") { MEMBERS } else { 1 },
            interface,
            sizes: &[1, 3, 7, 17, 33, 37, 67],
            gaps: &[0, 1, 5],
            scalars_on_device: round % 2 == 1 && interface == Interface::Handles,
            waits: false,
            arguments: Vec::new(),
            buffers: Vec::new(),
        }
    }

    pub fn is(&self, part: &str) -> bool {
        self.name.contains(part)
    }

    pub fn push(&mut self, value: impl TryInto<i64>, forbidden: Option<i64>) {
        self.arguments.push((value.try_into().ok().unwrap(), forbidden));
    }

    /// NVIDIA's library follows a null one.
    fn push_pointer(&mut self, address: u64) {
        self.push(address, (!nvidia::is_under_test()).then_some(0));
    }

    /// Passes the last matrix and its leading dimension again.
    pub fn repeat_matrix(&mut self) {
        self.arguments.extend_from_within(self.arguments.len() - 2..);
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// A small integer in each part.
    pub fn number(&mut self, element: Type) -> Number {
        let [re, im] = [0; 2].map(|_| self.random.i32(-3..=3).into());
        Number::new(re, if element.is_complex() { im } else { 0.0 })
    }

    /// Memory that holds these values, and must still do so after the call.
    pub fn buffer(&mut self, element: Type, on_device: bool, values: Vec<Number>) -> u64 {
        let bytes = values.len() * element.bytes();
        let (device, mut host) = (on_device.then(|| allocate(bytes)), vec![0; bytes.div_ceil(16)]);
        let address = device.unwrap_or(host.as_mut_ptr() as u64);
        self.buffers.push(Buffer {
            element,
            device,
            host,
            expected: values.clone(),
            before: values,
        });
        address
    }

    /// A pointer to values that are not a member of the batch.
    pub fn values(&mut self, element: Type, on_device: bool, values: &[Number]) -> Operand {
        let (buffer, address) =
            (self.buffers.len(), self.buffer(element, on_device, values.into()));
        self.push_pointer(address);
        let value = Dense::new(1, [values.len(), 1], |_, i, _| values[i]);
        Operand { value, buffer, places: (0..values.len()).map(Some).collect() }
    }

    /// Lets the last argument take any value.
    pub fn forbid_nothing(&mut self) {
        self.arguments.last_mut().unwrap().1 = None;
    }

    /// A pointer to a random array of `length` elements in each member, or a list of them. `place`
    /// says where an element is stored. `step` follows as the next argument, and then any stride.
    pub fn array(
        &mut self,
        element: Type,
        shape: [usize; 2],
        length: usize,
        step: Option<(i64, Option<i64>)>,
        place: impl Fn(usize, usize) -> Option<usize>,
    ) -> Operand {
        let (stride, is_strided) = (length + self.pick(self.gaps), self.is("Strided"));
        let is_listed = self.count > 1 && !is_strided;
        let last = self.count - 1;
        let start = |member| stride * if is_listed { last - member } else { member };
        let (mut stored, mut places) = (vec![element.poison(); stride * last + length], Vec::new());
        let value = Dense::new(self.count, shape, |member, i, j| {
            let (index, number) = (place(i, j).map(|at| start(member) + at), self.number(element));
            places.push(index);
            index.inspect(|&index| stored[index] = number).map_or(real(0.0), |_| number)
        });
        let on_device = self.interface != Interface::Tiled || self.random.bool();
        let (buffer, mut address) = (self.buffers.len(), self.buffer(element, on_device, stored));
        if is_listed {
            let member = |member| real((address as usize + start(member) * element.bytes()) as f64);
            address = self.buffer(Type::I64, true, (0..self.count).map(member).collect());
        }
        self.push_pointer(address);
        self.name_type(element);
        self.arguments.extend(step);
        if is_strided {
            self.push(stride, None);
        }
        Operand { value, buffer, places }
    }

    /// Only the `Ex` routines take types.
    pub fn name_type(&mut self, element: Type) {
        if self.is("Ex") {
            self.push(element.code().0, Some(1000));
        }
    }

    /// Replaces an operand's random values.
    pub fn assign(&mut self, operand: &mut Operand, value: Dense) {
        self.expect(operand, &value);
        let buffer = &mut self.buffers[operand.buffer];
        buffer.before = buffer.expected.clone();
        operand.value = value;
    }

    pub fn expect(&mut self, operand: &Operand, value: &Dense) {
        assert_eq!(operand.places.len(), value.values.len(), "{}", self.name);
        for (place, &value) in operand.places.iter().zip(&value.values) {
            place.inspect(|&index| self.buffers[operand.buffer].expected[index] = value);
        }
    }

    pub fn expect_values(&mut self, operand: &Operand, values: &[Number]) {
        self.expect(operand, &operand.like(|_, i, _| values[i]));
    }

    fn words(&self) -> Vec<i64> {
        self.arguments.iter().map(|(word, _)| *word).collect()
    }

    fn complain(&self, problem: String) -> String {
        let side = if self.scalars_on_device { "device" } else { "host" };
        format!(
            "{}{:?}, {:?}, scalars on the {side}: {problem}",
            self.name,
            self.words(),
            self.types
        )
    }

    unsafe fn attempt(
        &self,
        handle: cublasHandle_t,
        words: &[i64],
        expected: cublasStatus_t,
        what: &str,
    ) -> Result<(), String> {
        let status = match self.interface {
            Interface::Handles => unsafe {
                let mode = cublasPointerMode_t(self.scalars_on_device.into());
                // This fails with a null handle, as the call then must.
                let _ = cublasSetPointerMode_v2(handle, mode);
                call_by_name(&self.name, handle, words)
            },
            Interface::Legacy => unsafe {
                super::legacy::call(&format!("cublas{}", self.name), words)
            },
            Interface::Tiled => unsafe { call_by_name(&format!("Xt{}", self.name), handle, words) },
        };
        (status == expected)
            .then_some(())
            .ok_or_else(|| self.complain(format!("{what} gives {status:?}")))
    }

    pub fn fill(&mut self) {
        self.buffers.iter_mut().for_each(Buffer::fill);
    }

    pub unsafe fn call(&self, handle: cublasHandle_t) -> Result<(), String> {
        unsafe { self.attempt(handle, &self.words(), CUBLAS_STATUS_SUCCESS, "the call") }
    }

    /// For when the call's work is done.
    pub fn verify(mut self) -> Result<(), String> {
        for (index, mut buffer) in std::mem::take(&mut self.buffers).into_iter().enumerate() {
            if let Some(problem) = buffer.mismatch() {
                return Err(self.complain(format!("in buffer {index}, {problem}")));
            }
            buffer.device.inspect(|&address| unsafe { cuMemFree_v2(address) }.ok());
        }
        Ok(())
    }

    unsafe fn try_forbidden_values(&self, handle: cublasHandle_t) -> Vec<String> {
        let attempt = |(index, &(_, value)): (usize, &(i64, Option<i64>))| {
            let (mut words, what) = (self.words(), format!("{} at {index}", value?));
            words[index] = value?;
            unsafe { self.attempt(handle, &words, CUBLAS_STATUS_INVALID_VALUE, &what) }.err()
        };
        let without_handle = unsafe {
            self.attempt(null_mut(), &self.words(), CUBLAS_STATUS_NOT_INITIALIZED, "a null handle")
        };
        self.arguments.iter().enumerate().filter_map(attempt).chain(without_handle.err()).collect()
    }

    /// Makes the call, in a graph if asked to and possible, and says what went wrong.
    pub unsafe fn run(
        mut self,
        handle: cublasHandle_t,
        stream: CUstream,
        captures: bool,
    ) -> Result<(), String> {
        self.buffers.iter_mut().filter(|buffer| buffer.device.is_none()).for_each(Buffer::fill);
        let mut problems = match self.interface {
            Interface::Legacy => Vec::new(),
            _ => unsafe { self.try_forbidden_values(handle) },
        };
        problems.extend(unsafe { self.run_once(handle, stream, captures) }.err());
        if problems.is_empty() { Ok(()) } else { Err(problems.join("\n")) }
    }

    unsafe fn run_once(
        mut self,
        handle: cublasHandle_t,
        stream: CUstream,
        captures: bool,
    ) -> Result<(), String> {
        if captures && !self.waits {
            // The GPU's memory is filled only after the capture, and the host's is spoilt.
            unsafe { cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL) }.ok();
            let outcome = unsafe { self.call(handle) };
            let graph = get(|out| unsafe { cuStreamEndCapture(stream, out) });
            outcome?;
            let (mut on_host, on_device): (Vec<_>, Vec<_>) =
                self.buffers.drain(..).partition(|buffer| buffer.device.is_none());
            for buffer in &mut on_host {
                buffer.mismatch().map_or(Ok(()), |problem| Err(self.complain(problem)))?;
                buffer.bytes().fill(0x55);
            }
            self.buffers = on_device;
            self.fill();
            unsafe { launch_once(graph, stream) };
        } else {
            self.fill();
            unsafe { self.call(handle) }?;
        }
        unsafe { cuStreamSynchronize(stream) }.ok();
        self.verify()
    }
}

/// Each argument is an integer or a pointer, and so takes one register or stack slot.
unsafe fn call_by_name(name: &str, handle: cublasHandle_t, words: &[i64]) -> cublasStatus_t {
    #[repr(C)]
    struct OnStack([i64; 18]);
    type Routine =
        unsafe extern "C" fn(cublasHandle_t, i64, i64, i64, i64, i64, OnStack) -> cublasStatus_t;
    let [a, b, c, d, e, rest @ ..]: [i64; 23] =
        std::array::from_fn(|at| *words.get(at).unwrap_or(&0));
    let routine = symbol_of(SONAME, &format!("cublas{name}"));
    unsafe {
        std::mem::transmute::<*mut c_void, Routine>(routine)(handle, a, b, c, d, e, OnStack(rest))
    }
}
