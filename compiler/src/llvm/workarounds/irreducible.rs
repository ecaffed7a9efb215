//! Loops with more than one entry.
//!
//! The back end's pass that gives such a loop one entry goes wrong, and the kernel may hang, when
//! both ways out of a branch are entries. So that pass runs early, with those edges split.

use super::flow;

/// Written as for `opt -passes`.
pub const PASSES: &std::ffi::CStr = c"lower-switch,break-crit-edges,fix-irreducible";

/// Whether a search from block 0 finds an edge back to a block that is not the only way to it.
pub fn is_irreducible(successors: &[Vec<usize>]) -> bool {
    let edges = flow::search(successors);
    let back_edges = edges.iter().enumerate().flat_map(|(header, edges)| {
        edges.iter().filter(|edge| edge.goes_back).map(move |edge| (edge.from, header))
    });
    // For each block, the last back edge whose walk came by.
    let mut walked = vec![None; edges.len()];
    back_edges.enumerate().any(|(edge, (latch, header))| {
        let mut pending = vec![latch];
        while let Some(block) = pending.pop() {
            if block != header && walked[block].replace(edge) != Some(edge) {
                pending.extend(edges[block].iter().map(|edge| edge.from));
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
