//! Kernels that reduce some axes of a tensor. The elements that make one result are a group.

use std::array::from_fn;

use zluda_math::kernel::*;
use zluda_math::{Array, Element, Queue, Result, valid};

use super::Shape;
use super::cell::{Cells, Tensors, cells, listed, starts};
use super::walk::{Walk, Walker};

/// Enough to fill a GPU. Where there are fewer tiles of groups, blocks share each group.
const WANTED_BLOCKS: i64 = 1024;
/// A group is only shared among blocks if that leaves each thread this many elements.
const LEAST_SHARE: i64 = 16;
const MOST_TILES: i64 = 1 << 15;

/// The state of a group is `K` values. `I` is what the kernel has for the parameters.
pub struct Fold<const N: usize, const M: usize, const K: usize, I> {
    /// The state of no elements.
    pub empty: fn(I) -> [Value; K],
    /// The state of one element.
    pub term: fn(Cells<N, M>, I) -> [Value; K],
    /// It must not matter which of the two comes first.
    pub combine: fn([Value; K], [Value; K], I) -> [Value; K],
    /// Gets the cells of the group's first element.
    pub finish: fn([Value; K], Cells<N, M>, I),
}

/// For [`Fold::combine`].
pub fn sums<const K: usize, I>(a: [Value; K], b: [Value; K], _: I) -> [Value; K] {
    from_fn(|at| a[at] + b[at])
}

/// How the threads of a block are laid over groups and their elements.
#[derive(Clone, Copy)]
struct Tiling {
    /// The groups in a block's tile, and the threads for each. Both are powers of two.
    across: i64,
    along: i64,
    /// Whether neighbouring threads have the same group, because its elements are neighbours.
    runs_along: bool,
}

impl Tiling {
    fn new(groups: i64, length: i64, runs_along: bool) -> Self {
        let covering =
            |count: i64| (count as u64).next_power_of_two().min(MOST_THREADS as u64) as i64;
        let along = match runs_along {
            true => covering(length / 4).max(covering(length).min(WARP)),
            false => covering(length / 4).min(MOST_THREADS / covering(groups).min(2 * WARP)),
        };
        Self {
            across: covering(groups).clamp((WARP / along).max(1), MOST_THREADS / along),
            along,
            runs_along,
        }
    }

    fn tiles(self, groups: i64) -> i64 {
        (groups - 1) / self.across + 1
    }

    fn grid(self, groups: i64, parts: i64) -> Grid {
        let blocks = [self.tiles(groups).min(MOST_TILES), parts];
        Grid { count: 1, blocks, threads: [self.across * self.along, 1] }
    }

    /// The two sizes, and for each how far to shift a thread's number.
    fn parameters(self) -> [[i64; 2]; 2] {
        let Self { across, along, runs_along } = self;
        let shifts = if runs_along { [along.ilog2(), 0] } else { [0, across.ilog2()] };
        [[across, along], shifts.map(i64::from)]
    }
}

/// The states of the parts of all groups, in words of 64 bits.
fn partial<const K: usize>(group: Value, part: Value, parts: Value) -> [Value; K] {
    from_fn(|at| (group * parts + part) * K as i64 + at as i64)
}

fn to_word(value: Value) -> Value {
    match value.ty {
        Type::F32 => value.bits_as(Type::U32).to(Type::I64),
        _ => value.bits_as(Type::I64),
    }
}

fn from_word(word: Value, ty: Type) -> Value {
    if ty == Type::F32 { word.to(Type::U32).bits_as(ty) } else { word.bits_as(ty) }
}

fn assign<const K: usize>(state: [Value; K], new: [Value; K]) {
    // A new value may be one of the state's own registers.
    let new = new.map(|value| Value::new(value, value.ty));
    state.into_iter().zip(new).for_each(|(old, new)| old.set(new));
}

/// Gives each thread its group and its place among the group's threads, combines the states that
/// `gather` leaves in them, and has one thread for each group `finish`.
fn each_group<const K: usize>(
    groups: Value,
    [[across, along], shifts]: [[Value; 2]; 2],
    empty: impl FnOnce() -> [Value; K],
    combine: impl Fn([Value; K], [Value; K]) -> [Value; K],
    gather: impl FnOnce(Value, Value, &dyn Fn([Value; K])),
    finish: impl FnOnce(Value, [Value; K]),
) {
    let ([thread, _], shifts) = (place_in_column(), shifts.map(|it| it.to(Type::U32)));
    let [member, place] =
        [(thread >> shifts[0]) & (across - 1), (thread >> shifts[1]) & (along - 1)];
    each_tile(0, groups, across, |first| {
        let (group, state) = (first + member, empty().map(|it| Value::new(it, it.ty)));
        let add = |other| assign(state, combine(state, other));
        when(group.is_below(groups), || gather(group, place, &add));

        let shared = state.map(|it| {
            let element = match it.ty {
                Type::F32 => Element::F32,
                Type::F64 => Element::F64,
                _ => Element::I64,
            };
            Shared::new(element, MOST_THREADS).skip(thread)
        });
        let publish = || shared.iter().zip(state).for_each(|(slot, it)| slot.set(0, it.into()));
        let half = along >> 1;
        publish();
        repeat_while(
            || half.is_above(0),
            || {
                barrier();
                when(place.is_below(half), || {
                    add(shared.map(|slot| slot.skip(half << shifts[1]).get(0).real));
                    publish();
                });
                half.set(half >> 1);
            },
        );
        when(group.is_below(groups) & place.equals(0), || finish(group, state));
        barrier();
    });
}

impl<const N: usize, const M: usize, const K: usize, I: Copy> Fold<N, M, K, I> {
    /// Reduces the first tensor along the axes on which `kept` is 1. The others must
    /// [fit](super::Strided::fits) it. A state's values are `F32`, `F64` or `I64`.
    pub fn run<P: Parameter<InKernel = I> + Copy>(
        self,
        queue: &Queue,
        name: &str,
        kept: Shape,
        tensors: Tensors<N, M>,
        parameters: P,
    ) -> Result {
        let (list, lengths) = (listed(&tensors), tensors.0[0].lengths());
        valid(list.iter().all(|it| it.fits(lengths)))?;
        valid(kept.iter().zip(lengths).all(|(&kept, length)| kept == 1 || kept == length))?;
        let walks =
            [kept, from_fn(|axis| lengths[axis] / kept[axis])].map(|it| Walk::new(it, &list));
        let [groups, length] = walks.each_ref().map(Walk::count);
        let [outer, inner] = walks.each_ref().map(|it| it.innermost_stride().unwrap_or(i64::MAX));
        let tiling = Tiling::new(groups, length, inner < outer);
        let parts = (WANTED_BLOCKS / tiling.tiles(groups))
            .min(length / (tiling.along * LEAST_SHARE))
            .max(1);
        let partials = || queue.temporary_array(Element::I64, groups * parts * K as i64);
        let partials: Option<Array> = (parts > 1).then(partials).transpose()?;

        let steps = Fixed((self.empty, self.term, self.combine, self.finish));
        let all =
            (steps, walks, starts(&tensors), parameters, tiling.parameters(), (parts, partials));
        // SAFETY: the walks stay within each tensor, and there is room for each part of each group.
        unsafe {
            queue.launch(name, tiling.grid(groups, parts), all, |all| {
                let (
                    (empty, term, combine, finish),
                    [outer, inner],
                    views,
                    own,
                    tiling,
                    (parts, partials),
                ) = all;
                let first = |group: Value| outer.offsets(group.to(outer.count.ty));
                each_tile(1, parts, 1, |part| {
                    let gather = |group, place: Value, add: &dyn Fn(_)| {
                        let (first, along) = (first(group), tiling[0][1]);
                        each_offsets(
                            &inner,
                            &first,
                            part * along + place,
                            parts * along,
                            |offsets| add(term(cells(views, offsets), own)),
                        );
                    };
                    let end = |group, state: [Value; K]| match partials {
                        None => finish(state, cells(views, first(group)), own),
                        Some(partials) => {
                            for (at, value) in
                                partial::<K>(group, part, parts).into_iter().zip(state)
                            {
                                partials.set(at, 0, to_word(value));
                            }
                        }
                    };
                    each_group(
                        outer.count.to(Type::I64),
                        tiling,
                        || empty(own),
                        |a, b| combine(a, b, own),
                        gather,
                        end,
                    );
                });
            })?;
        }
        let Some(partials) = partials else { return Ok(()) };

        let (steps, tiling) =
            (Fixed((self.empty, self.combine, self.finish)), Tiling::new(groups, parts, true));
        let all = (
            steps,
            Walk::new(kept, &list),
            starts(&tensors),
            parameters,
            tiling.parameters(),
            (parts, partials),
        );
        // SAFETY: as above.
        unsafe {
            queue.launch(&format!("{name}_of_parts"), tiling.grid(groups, 1), all, |all| {
                let ((empty, combine, finish), outer, views, own, tiling, (parts, partials)) = all;
                let gather = |group, place, add: &dyn Fn(_)| {
                    each(place, parts, tiling[0][1], |part| {
                        let (places, model) = (partial::<K>(group, part, parts), empty(own));
                        add(from_fn(|at| {
                            from_word(partials.get(places[at], 0).real, model[at].ty)
                        }));
                    });
                };
                let end = |group: Value, state| {
                    finish(state, cells(views, outer.offsets(group.to(outer.count.ty))), own)
                };
                each_group(
                    outer.count.to(Type::I64),
                    tiling,
                    || empty(own),
                    |a, b| combine(a, b, own),
                    gather,
                    end,
                );
            })
        }
    }
}

/// For every `step`th element of the group that starts at `first`.
fn each_offsets(
    walker: &Walker,
    first: &[Value],
    start: Value,
    step: Value,
    body: impl FnOnce(Vec<Value>),
) {
    let [start, step] = [start, step].map(|it| it.to(walker.count.ty));
    each_tested_last(start, walker.count, step, |number| {
        body(
            walker
                .offsets(number)
                .into_iter()
                .zip(first)
                .map(|(own, &first)| first + own)
                .collect(),
        )
    });
}
