//! Values that come together after a divergent branch.
//!
//! While it structures branches, the back end moves a free instruction, such as a cast, out of an
//! `else` block and rewires the phis that follow. Outside a plain diamond, that can give some
//! threads another path's value. It looks only one block ahead, so an empty block hides the phis.

use crate::llvm::Ir;

/// The back end runs these too, and they add such blocks.
const PASSES: &str = "function(lower-switch,loop-simplify)";

pub fn add_spacers(ir: &mut Ir) {
    ir.run_passes(PASSES);
    for block in ir.functions().into_iter().flat_map(|it| it.blocks().into_iter().skip(1)) {
        if let [join] = block.successors()[..]
            && join.phis().next().is_some()
        {
            let spacer = block.insert_successor();
            // Neither makes a machine instruction. One keeps the block from being dropped as empty,
            // and the other from being merged with the one before.
            spacer.build_at_start();
            ir.intrinsic("llvm.amdgcn.wave.barrier", &[], &[]);
            spacer.take_address();
        }
    }
}
