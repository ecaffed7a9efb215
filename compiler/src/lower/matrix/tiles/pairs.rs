//! Two `mma.m16n8` that share their A fill one WMMA.

use std::collections::HashSet;

use super::Tile;
use crate::llvm::{Block, Effect, Value};
use crate::lower::matrix::sparse::Sparse;

/// The most products between two that are joined. The first one's operands stay in registers.
const REACH: usize = 24;

/// Gives the block's products that remain.
pub fn join(block: Block<'_>) -> Vec<Value<'_>> {
    let products = || block.instructions().filter(|it| Tile::of(*it).is_some());
    let mut replaced = HashSet::new();
    for first in Vec::from_iter(products()) {
        if !replaced.contains(&first)
            && let Some((second, dependents)) = find_mate(first, &replaced)
        {
            merge([first, second], &dependents);
            replaced.extend([first, second]);
        }
    }
    products().filter(|it| !replaced.contains(it)).collect()
}

/// A later product that `first` can wait for, and what has to wait with it.
fn find_mate<'a>(
    first: Value<'a>,
    replaced: &HashSet<Value<'a>>,
) -> Option<(Value<'a>, Vec<Value<'a>>)> {
    let own = Tile::of(first).filter(|own| own.b.len() == 1)?;
    let (mut waiting, mut dependents, mut passed) = (HashSet::from([first]), Vec::new(), 0);
    for next in first.followers() {
        if next.operands().iter().any(|operand| waiting.contains(operand)) {
            (next.effect() == Effect::None).then_some(())?;
            waiting.insert(next);
            dependents.push(next);
        } else if let Some(other) = Tile::of(next).filter(|_| !replaced.contains(&next)) {
            if other.b.len() == 1 && share_a(&own, &other) {
                return Some((next, dependents));
            }
            passed += 1;
            (passed <= REACH).then_some(())?;
        }
    }
    None
}

fn share_a<'a>(one: &Tile<'a>, other: &Tile<'a>) -> bool {
    let as_given = match (&one.sparse, &other.sparse) {
        (Some(one), Some(other)) => one.shares_a_with(other),
        (one, other) => one.is_none() && other.is_none(),
    };
    as_given && one.elements == other.elements && one.a == other.a
}

fn merge<'a>(halves: [Value<'a>; 2], dependents: &[Value<'a>]) {
    let [left, right] = halves.map(|half| Tile::of(half).expect("a product"));
    let count = left.c.len();
    halves[1].build_before();
    let sparse = (left.sparse.zip(right.sparse))
        .map(|(left, right)| Sparse { b: [left.b, right.b].concat(), ..left });
    let (b, c) = ([left.b, right.b].concat(), [left.c, right.c].concat());
    let whole = Tile { b, c, sparse, ..left }.place();
    for (side, half) in halves.into_iter().enumerate() {
        for result in half.users() {
            let (_, index) = result.field_of().expect("a product is used only by its fields");
            result.replace_with(whole.field((side * count + index) as u32));
        }
    }
    dependents.iter().for_each(|dependent| dependent.move_to_builder());
}
