//! The order in which passes hold sequences: step by step, the longest sequence first, and without
//! padding. The sequences that take part in a step are then the first ones, in neighbouring rows.

use std::cmp::Reverse;

use super::convert;
use super::data::Sequences;
use crate::layers::prelude::*;

/// Some rows.
#[derive(Clone, Copy)]
pub struct Step {
    pub first: i64,
    pub count: i64,
}

impl Step {
    pub fn of(self, rows: Strided) -> Strided {
        rows.slice(0, self.first, self.count)
    }

    /// From a matrix with a row for each sequence.
    pub fn of_state(self, state: Strided) -> Strided {
        state.slice(0, 0, self.count)
    }
}

/// For each of our places along an axis, the program's. It has no table where they are the same.
pub struct Order {
    axis: usize,
    length: i64,
    table: Option<Table>,
}

impl Order {
    fn new(handle: &Handle, axis: usize, places: Vec<i64>) -> Result<Self> {
        let length = places.len() as i64;
        let is_same = places.iter().copied().eq(0..length);
        Ok(Self {
            axis,
            length,
            table: (!is_same).then(|| Table::new(handle, places.into_iter())).transpose()?,
        })
    }

    /// The program's tensor, if it can serve as ours.
    pub fn in_place(&self, theirs: Strided) -> Option<Strided> {
        self.table.is_none().then(|| theirs.slice(self.axis, 0, self.length))
    }

    pub fn gather(&self, queue: &Queue, theirs: Strided, ours: Strided) -> Result {
        self.transfer(queue, [ours, theirs], true)
    }

    pub fn scatter(&self, queue: &Queue, ours: Strided, theirs: Strided) -> Result {
        self.transfer(queue, [ours, theirs], false)
    }

    fn transfer(&self, queue: &Queue, [ours, theirs]: [Strided; 2], gathers: bool) -> Result {
        let Some(table) = &self.table else {
            let theirs = theirs.slice(self.axis, 0, self.length);
            return if gathers {
                convert(queue, theirs, ours)
            } else {
                convert(queue, ours, theirs)
            };
        };
        let places = table.values().reshaped(&ours.coordinate(self.axis).lengths());
        let parameters = (theirs.strides()[self.axis], Fixed((gathers, ours.compute())));
        map(
            queue,
            "rnn_reorder",
            ([ours, theirs.first_along([self.axis]), places], []),
            parameters,
            |([ours, theirs, place], []), (stride, (gathers, compute))| {
                let theirs = theirs.after(place.read(Type::I64) * stride);
                if gathers {
                    ours.write(theirs.read(compute.into()))
                } else {
                    theirs.write(ours.read(compute.into()))
                }
            },
        )
    }
}

pub struct Packing {
    pub steps: Vec<Step>,
    pub rows: Order,
    /// For states, whose second axis is the batch.
    pub sequences: Order,
}

impl Packing {
    pub fn new(handle: &Handle, data: &Sequences) -> Result<Self> {
        let mut sorted = Vec::from_iter(0..data.batch());
        sorted.sort_by_key(|&sequence| Reverse(data.lengths[sequence as usize]));
        let (mut steps, mut rows) = (Vec::new(), Vec::new());
        for step in 0..data.lengths[sorted[0] as usize] {
            let first = rows.len() as i64;
            let members =
                sorted.iter().take_while(|&&sequence| data.lengths[sequence as usize] > step);
            rows.extend(members.map(|sequence| match data.layout {
                CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED => first + sequence,
                CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED => step * data.batch() + sequence,
                _ => sequence * data.steps + step,
            }));
            steps.push(Step { first, count: rows.len() as i64 - first });
        }
        Ok(Self {
            steps,
            rows: Order::new(handle, 0, rows)?,
            sequences: Order::new(handle, 1, sorted)?,
        })
    }

    pub fn row_count(&self) -> i64 {
        self.rows.length
    }

    /// The steps from the first, or from the last.
    pub fn steps(&self, is_reversed: bool) -> impl Iterator<Item = Step> {
        let count = self.steps.len();
        (0..count).map(move |at| self.steps[if is_reversed { count - 1 - at } else { at }])
    }

    /// The program's rows in our order.
    pub fn packed(&self, queue: &Queue, theirs: Strided) -> Result<Strided> {
        self.rows.in_place(theirs).map(Ok).unwrap_or_else(|| {
            let ours = Strided::temporary(
                queue,
                theirs.element(),
                &[self.row_count(), theirs.lengths()[1]],
            )?;
            self.rows.gather(queue, theirs, ours).map(|()| ours)
        })
    }

    /// Readies a result for its rows to be scattered.
    pub fn pad(&self, queue: &Queue, theirs: Strided, padding: Option<f64>) -> Result {
        padding
            .filter(|_| theirs.lengths()[0] > self.row_count())
            .map_or(Ok(()), |it| fill(queue, theirs, it))
    }
}
