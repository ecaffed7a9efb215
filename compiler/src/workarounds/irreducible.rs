//! Loops with more than one entry.
//!
//! The back end's pass that gives such a loop one entry goes wrong, and the kernel may hang, when
//! both ways out of a branch are entries. So that pass runs early, with those edges split.

use crate::llvm::Ir;

const PASSES: &str = "lower-switch,break-crit-edges,fix-irreducible";

pub fn give_one_entry(ir: &mut Ir) {
    ir.run_passes_where(PASSES, |function| is_irreducible(&function.successors()));
}

/// Whether a search from block 0 finds an edge back to a block that is not the only way to it.
fn is_irreducible(successors: &[Vec<usize>]) -> bool {
    let count = successors.len();
    let mut predecessors = vec![Vec::new(); count];
    let (mut seen, mut open) = (vec![false; count], vec![false; count]);
    let mut back_edges = Vec::new();
    let mut path = Vec::from_iter(successors.first().map(|targets| (0, targets.iter())));
    while let Some((block, targets)) = path.last_mut() {
        let block = *block;
        (seen[block], open[block]) = (true, true);
        let Some(&target) = targets.next() else {
            open[block] = false;
            path.pop();
            continue;
        };
        predecessors[target].push(block);
        if open[target] {
            back_edges.push((block, target));
        } else if !seen[target] {
            path.push((target, successors[target].iter()));
        }
    }
    // For each block, the last back edge whose walk came by.
    let mut walked = vec![None; count];
    back_edges.iter().enumerate().any(|(edge, &(latch, header))| {
        let mut pending = vec![latch];
        while let Some(block) = pending.pop() {
            if block != header && walked[block].replace(edge) != Some(edge) {
                pending.extend(&predecessors[block]);
            }
        }
        walked[0] == Some(edge)
    })
}

#[cfg(test)]
mod tests {
    use super::is_irreducible;

    #[test]
    fn only_a_second_entry_makes_a_loop_irreducible() {
        assert!(!is_irreducible(&[]));
        assert!(!is_irreducible(&[vec![1, 4], vec![2], vec![2, 3, 1], vec![1, 4], vec![]]));
        assert!(is_irreducible(&[vec![1, 2], vec![2], vec![1, 3], vec![]]));
    }
}
