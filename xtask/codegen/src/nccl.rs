//! `ext/nccl`. RCCL's header declares NCCL 2.27, and NVIDIA's comes only with 200 MB of library.
//! So both sides are made from RCCL's, and `accept nccl` compares the result with NVIDIA's.

use crate::bindings::{Headers, newtypes};
use crate::cuda::compact_enums;
use crate::cuda_math::expand_braces;
use crate::exports::{self, Lookups};
use crate::hip::function_list;
use crate::output::Generated;
use anyhow::{Context, Result};
use std::path::Path;

const STATUS: &str = "ncclResult_t";

/// What NCCL 2.28 to 2.32 add, as far as it is implemented.
const NEWER: &str = "
    #include <rccl/rccl.h>
    #define ON ncclComm_t comm, hipStream_t stream
    #define ARRAYS const void *sendbuff, void *recvbuff, size_t count, ncclDataType_t datatype
    #define TUNED(name, ...) ncclResult_t name##Config(__VA_ARGS__, ON, const ncclCollConfig_t *config);
    typedef struct {
        size_t size; unsigned magic, version; void *ext;
        int minCTAs, maxCTAs, nvlsCTAs, cgaClusterSize;
        const char *algSelection; int forceAlgSelection, CTAPolicy;
        unsigned long userProfilerTag; void *launchCompletionEvent;
    } ncclCollConfig_t;
    typedef struct { int nRanks, rank, stride; } ncclTeam_t;
    ncclResult_t ncclAlltoAll(ARRAYS, ON);
    ncclResult_t ncclWinGetUserPtr(ncclComm_t comm, ncclWindow_t win, void **outUserPtr);
    TUNED(ncclAllGather, ARRAYS) TUNED(ncclAlltoAll, ARRAYS)
    TUNED(ncclAllReduce, ARRAYS, ncclRedOp_t op) TUNED(ncclReduceScatter, ARRAYS, ncclRedOp_t op)
    TUNED(ncclBroadcast, ARRAYS, int root) TUNED(ncclReduce, ARRAYS, ncclRedOp_t op, int root)
    TUNED(ncclGather, ARRAYS, int root) TUNED(ncclScatter, ARRAYS, int root)";

/// The rest of what they add. A function can refuse without knowing its parameters.
const UNDECLARED: &str = "ncclComm{GetUniqueId,Grow,MemStats,QueryProperties,Resume,Revoke,Suspend}
    ncclDevComm{Create,Destroy} ncclGet{Cft,Multimem,Peer}DeviceLeInfo
    ncclGet{Lsa,LsaMultimem,Multimem,Peer}DevicePointer
    nccl{GinBarrier,GinInboxA2A,GinOutbox,LLA2A,LsaBarrier}CreateRequirement
    ncclParam{Bind,Get,GetAllParameterKeys,GetParameter,GetStr} ncclParamGet{I,U}{8,16,32,64}
    nccl{Put,Wait,}Signal ncclSetEncryption";

/// Those that return no status.
const BY_HAND: &str = "ncclGetErrorString ncclGetLastError ncclLLA2ACalcSlots ncclParamDumpAll
    ncclResetDebugInit ncclTeam{Cft,CftMultimem,Lsa,Rail,RankToLsa,RankToWorld,World}";

const ONLY_RCCLS: &str = "ncclAllToAllv?|ncclAllReduceWithBias";

/// ROCm 6 lacks the last few. The others have the same binary interface there.
const CALLED: &str = "nccl(AllGather|AllReduce|Broadcast|Reduce|ReduceScatter|Send|Recv\
    |Get(LastError|UniqueId)|Group(Start|End)|RedOp(CreatePreMulSum|Destroy)\
    |Comm(Abort|Count|Destroy|Finalize|GetAsyncError|InitRankConfig|Split|UserRank)\
    |Comm(Register|Deregister|InitRankScalable|Shrink)|GroupSimulateEnd)";

/// RCCL's header is in one of `includes`. `hip` is the folder of HIP's.
pub fn generate(includes: &[&Path], hip: &Path) -> Result<Vec<Generated>> {
    let include = includes.iter().find(|include| include.join("rccl").is_dir());
    let include = include.context("the header of RCCL is missing")?;
    let version = ("RCCL", &["NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH"][..]);
    let mut bindings = Headers { include, files: &["rccl/rccl.h"], version }.bind(|builder| {
        builder
            .header_contents("newer.h", NEWER)
            .clang_args(["-xc++", "-std=c++17", "-D__HIP_PLATFORM_AMD__"])
            .clang_arg(format!("-I{}", hip.display()))
            .default_enum_style(newtypes(true))
            .allowlist_item("nccl.*|NCCL_(VERSION_CODE|SPLIT_.*|SHRINK_.*|WIN_.*)")
            .blocklist_function(ONLY_RCCLS)
            .blocklist_type("i?hipStream_t|ncclRedOp_dummy_t")
    })?;
    let is_called = regex_lite::Regex::new(&format!("^{CALLED}$"))?;
    let mut called = bindings.functions.clone();
    called.retain(|function| is_called.is_match(&function.ident.to_string()));
    let rccl = function_list("Rccl", STATUS, &called);

    let expand = |names: &'static str| names.split_whitespace().flat_map(expand_braces);
    for name in expand(UNDECLARED) {
        bindings.functions.push(syn::parse_str(&format!("fn {name}() -> {STATUS}"))?);
    }
    let rows = exports::rows(&bindings.functions, STATUS, &Lookups::new());
    let rows = rows.replace("hipStream_t", "cudaStream_t");
    let rows = format!("    [{}]\n{rows}", Vec::from_iter(expand(BY_HAND)).join(" "));
    [
        ("types", compact_enums(&bindings.types)),
        ("table", exports::table_macro("nccl_functions", &rows)),
        ("rccl", format!("use crate::*;\nuse core::ffi::*;\nuse hip_sys::*;\n\n{rccl}")),
    ]
    .iter()
    .map(|(name, code)| Generated::rust(&format!("ext/nccl/src/{name}.rs"), &bindings.source, code))
    .collect()
}
