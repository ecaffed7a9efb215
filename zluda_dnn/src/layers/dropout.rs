//! Dropout. The program's states hold one word on the GPU: a place in SplitMix64's sequence.
//!
//! A forward pass notes that place in its reserve space and moves it on. The backward pass draws the
//! same numbers again from the note, so no mask is stored.

use super::prelude::*;

const WORD_BYTES: usize = size_of::<u64>();
/// SplitMix64's step, and the shift and the factor of each round of its mixing.
const STEP: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;
const ROUNDS: [(i64, u64); 3] = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];

fn mixed(place: Value) -> Value {
    ROUNDS
        .iter()
        .fold(place.bits_as(Type::U64), |it, &(shift, factor)| (it ^ it >> shift) * factor as i64)
}

#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub probability: f32,
    seed: u64,
    /// As the program gave them.
    states: Address,
    place: Option<Strided>,
}
object!(Dropout, DnnDropout);

impl Dropout {
    pub fn can_draw(&self) -> bool {
        self.probability == 0.0 || self.place.is_some()
    }

    /// Takes `count` numbers of the sequence, and notes in one word where they start.
    pub fn draw(&self, queue: &Queue, count: i64, note: Strided) -> Result {
        let Some(place) = self.place else { return Ok(()) };
        map(
            queue,
            "dropout_draw",
            ([note, place], []),
            count.wrapping_mul(STEP),
            |([note, place], []), distance| {
                let start = place.read(Type::I64);
                note.write(start);
                place.write(start + distance);
            },
        )
    }

    /// With the numbers that were drawn for this note.
    pub fn apply(&self, queue: &Queue, note: Strided, from: Strided, to: Strided) -> Result {
        let probability = f64::from(self.probability);
        if probability == 0.0 {
            return copy(queue, from, to, Blend::replacing(to.compute()));
        }
        let threshold = (probability * 2_f64.powi(32)) as u64;
        let scale = Scalar::new((1.0 - probability).recip(), to.compute());
        let tensors = [to, from, note, Strided::numbering(to.lengths())];
        map(
            queue,
            "dropout",
            (tensors, []),
            (threshold, scale),
            |([to, from, note, number], []), (threshold, scale)| {
                let random = mixed(note.read(Type::I64) + number.offset * STEP) >> 32;
                to.write(
                    (!random.is_below(threshold)).select(from.read(scale.real.ty) * scale.real, 0),
                );
            },
        )
    }

    /// Null states leave it with those that it has.
    fn set(
        &mut self,
        handle: &Handle,
        probability: f32,
        (states, size): (Address, usize),
        seed: u64,
    ) -> Result {
        valid((0.0..=1.0).contains(&probability))?;
        if !states.is_null() {
            valid(size >= WORD_BYTES)?;
            (self.place, self.states) = (Some(handle.packed(Element::I64, states, &[])?), states);
        }
        (self.probability, self.seed) = (probability, seed);
        Ok(())
    }
}

#[entry(cudnnCreateDropoutDescriptor)]
fn create(out: OutPointer) -> Result {
    Dropout::default().register(out)
}

#[entry(cudnnDestroyDropoutDescriptor)]
fn destroy(descriptor: Address) -> Result {
    Dropout::destroy(descriptor)
}

#[entry(cudnnDropoutGetStatesSize)]
fn states_size(_: Handle, out: Out<usize>) -> Result {
    out.write(WORD_BYTES)
}

#[entry(cudnnDropoutGetReserveSpaceSize)]
fn reserve_size(_: Tensor, out: Out<usize>) -> Result {
    out.write(WORD_BYTES)
}

#[entry(cudnnSetDropoutDescriptor)]
fn set(
    Live(it): Live<Dropout>,
    handle: Handle,
    probability: f32,
    states: Address,
    size: usize,
    seed: u64,
) -> Result {
    it.lock().set(&handle, probability, (states, size), seed)?;
    let Some(place) = it.lock().place.filter(|_| !states.is_null()) else { return Ok(()) };
    handle.submit(move |queue| {
        map(queue, "dropout_seed", ([place], []), seed, |([place], []), seed| {
            place.write(mixed(seed).bits_as(Type::I64))
        })
    })
}

#[entry(cudnnRestoreDropoutDescriptor)]
fn restore(
    Live(it): Live<Dropout>,
    handle: Handle,
    probability: f32,
    states: Address,
    size: usize,
    seed: u64,
) -> Result {
    it.lock().set(&handle, probability, (states, size), seed)
}

#[entry(cudnnGetDropoutDescriptor)]
fn get(
    it: Dropout,
    _: Handle,
    probability: Option<Out<f32>>,
    states: Option<Out<*mut std::ffi::c_void>>,
    seed: Option<Out<u64>>,
) -> Result {
    give(probability, it.probability);
    give(states, it.states.pointer());
    give(seed, it.seed);
    Ok(())
}

/// The source, the result and the note.
fn checked(
    handle: &Handle,
    tensors: [(Tensor, Address); 2],
    reserve: Address,
    size: usize,
) -> Result<[Strided; 3]> {
    let [from, to] = handle.alike(tensors)?;
    ordinary(to)?;
    valid(size >= WORD_BYTES)?;
    Ok([from, to, handle.packed(Element::I64, reserve, &[])?])
}

#[entry(cudnnDropoutForward)]
fn forward(
    handle: Handle,
    dropout: Dropout,
    x: Tensor,
    x_data: Address,
    y: Tensor,
    y_data: Address,
    reserve: Address,
    size: usize,
) -> Result {
    let [x, y, note] = checked(&handle, [(x, x_data), (y, y_data)], reserve, size)?;
    valid(dropout.can_draw())?;
    handle.submit(move |queue| {
        dropout.draw(queue, x.count(), note)?;
        dropout.apply(queue, note, x, y)
    })
}

#[entry(cudnnDropoutBackward)]
fn backward(
    handle: Handle,
    dropout: Dropout,
    dy: Tensor,
    dy_data: Address,
    dx: Tensor,
    dx_data: Address,
    reserve: Address,
    size: usize,
) -> Result {
    let [dy, dx, note] = checked(&handle, [(dy, dy_data), (dx, dx_data)], reserve, size)?;
    handle.submit(move |queue| dropout.apply(queue, note, dy, dx))
}
