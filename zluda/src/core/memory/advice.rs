//! What the program has said about ranges of managed memory, for it to read back.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

const PAGE_SIZE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    ReadMostly,
    PreferredLocation,
    AccessedBy(i32),
    LastPrefetch,
}

/// Ranges of pages, none of which overlap, each with a processor.
type Stretches = Vec<(Range<u64>, i32)>;

#[derive(Default)]
pub struct Advice(Mutex<BTreeMap<Topic, Stretches>>);

fn pages(address: u64, size: usize) -> Range<u64> {
    address / PAGE_SIZE..(address + size as u64).div_ceil(PAGE_SIZE)
}

impl Advice {
    pub fn set(&self, topic: Topic, address: u64, size: usize, value: Option<i32>) {
        let (new, mut topics) = (pages(address, size), self.0.lock());
        let stretches = topics.entry(topic).or_default();
        let outside = stretches.drain(..).flat_map(|(old, value)| {
            [(old.start..old.end.min(new.start), value), (old.start.max(new.end)..old.end, value)]
        });
        let all = outside.chain(value.map(|value| (new.clone(), value)));
        *stretches = all.filter(|(pages, _)| !pages.is_empty()).collect();
    }

    /// The value, if every page of the range has the same one.
    pub fn get(&self, topic: Topic, address: u64, size: usize) -> Option<i32> {
        let (wanted, topics) = (pages(address, size), self.0.lock());
        let stretches = topics.get(&topic)?;
        let (_, first) = stretches.iter().find(|(pages, _)| pages.contains(&wanted.start))?;
        let alike = stretches.iter().filter(|(_, value)| value == first);
        let overlap = |(pages, _): &(Range<u64>, _)| {
            pages.end.min(wanted.end).saturating_sub(pages.start.max(wanted.start))
        };
        (alike.map(overlap).sum::<u64>() == wanted.end - wanted.start).then_some(*first)
    }
}
