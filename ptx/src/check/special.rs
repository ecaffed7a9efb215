//! The names of the special registers.

use crate::ir::{Axis, ReservedShared, Special};

pub enum Predefined {
    Scalar(Special),
    Vector(fn(Axis) -> Special),
}

pub fn find(name: &str) -> Option<Predefined> {
    use Predefined::{Scalar, Vector};
    let numbered = |prefix, suffix, count| {
        let digits = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
        digits.parse::<u8>().ok().filter(|&number| number < count)
    };
    let reserved = |which| Scalar(Special::ReservedShared(which));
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
        "%aggr_smem_size" => Scalar(Special::AggrSmemSize),
        "%dynamic_smem_size" => Scalar(Special::DynamicSmemSize),
        "%reserved_smem_offset_begin" => reserved(ReservedShared::Begin),
        "%reserved_smem_offset_end" => reserved(ReservedShared::End),
        "%reserved_smem_offset_cap" => reserved(ReservedShared::Capacity),
        "%reserved_smem_offset_0" => reserved(ReservedShared::Offset(0)),
        "%reserved_smem_offset_1" => reserved(ReservedShared::Offset(1)),
        "%is_explicit_cluster" => Scalar(Special::IsExplicitCluster),
        "%clusterid" => Vector(Special::ClusterId),
        "%nclusterid" => Vector(Special::NClusterId),
        "%cluster_ctaid" => Vector(Special::ClusterCtaid),
        "%cluster_nctaid" => Vector(Special::ClusterNctaid),
        "%cluster_ctarank" => Scalar(Special::ClusterCtaRank),
        "%cluster_nctarank" => Scalar(Special::ClusterNctaRank),
        "%current_graph_exec" => Scalar(Special::CurrentGraphExec),
        _ => Scalar(
            (numbered("%envreg", "", 32).map(Special::EnvReg))
                .or(numbered("%pm", "", 8).map(Special::Pm))
                .or(numbered("%pm", "_64", 8).map(Special::Pm64))?,
        ),
    })
}
