//! The names of the special registers.

use crate::ir::{Axis, Special};

pub enum Predefined {
    Scalar(Special),
    Vector(fn(Axis) -> Special),
    /// One that the IR cannot express.
    Unsupported,
}

pub fn find(name: &str) -> Option<Predefined> {
    use Predefined::{Scalar, Unsupported, Vector};
    let numbered = |prefix, suffix, count| {
        let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
        digits.parse::<u8>().ok().filter(|&number| number < count)
    };
    Some(match name {
        "%tid" => Vector(Special::Tid),
        "%ntid" => Vector(Special::Ntid),
        "%ctaid" => Vector(Special::Ctaid),
        "%nctaid" => Vector(Special::Nctaid),
        "%laneid" => Scalar(Special::LaneId),
        "%warpid" => Scalar(Special::WarpId),
        "%nwarpid" => Scalar(Special::NWarpId),
        "%smid" => Scalar(Special::SmId),
        "%nsmid" => Scalar(Special::NSmId),
        "%gridid" => Scalar(Special::GridId),
        "%lanemask_eq" => Scalar(Special::LaneMaskEq),
        "%lanemask_le" => Scalar(Special::LaneMaskLe),
        "%lanemask_lt" => Scalar(Special::LaneMaskLt),
        "%lanemask_ge" => Scalar(Special::LaneMaskGe),
        "%lanemask_gt" => Scalar(Special::LaneMaskGt),
        "%clock" => Scalar(Special::Clock),
        "%clock_hi" => Scalar(Special::ClockHi),
        "%clock64" => Scalar(Special::Clock64),
        "%globaltimer" => Scalar(Special::GlobalTimer),
        "%globaltimer_lo" => Scalar(Special::GlobalTimerLo),
        "%globaltimer_hi" => Scalar(Special::GlobalTimerHi),
        "%total_smem_size" => Scalar(Special::TotalSmemSize),
        "%dynamic_smem_size" => Scalar(Special::DynamicSmemSize),
        "%is_explicit_cluster" | "%clusterid" | "%nclusterid" | "%cluster_ctaid" => Unsupported,
        "%cluster_nctaid" | "%cluster_ctarank" | "%cluster_nctarank" => Unsupported,
        "%aggr_smem_size" | "%current_graph_exec" => Unsupported,
        _ if name.starts_with("%reserved_smem_offset_") => Unsupported,
        _ if numbered("%pm", "", 8).or(numbered("%pm", "_64", 8)).is_some() => Unsupported,
        _ => Scalar(Special::EnvReg(numbered("%envreg", "", 32)?)),
    })
}
