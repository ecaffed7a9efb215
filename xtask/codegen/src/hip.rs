//! `ext/hip`: the part of HIP that the CUDA driver API maps onto.

use crate::bindings::{Headers, declaration};
use crate::output::Generated;
use anyhow::Result;
use std::path::Path;

/// Only functions whose binary interface is the same in ROCm 6 and 7 belong here. That rules out
/// `hipDrvGraph*Memset*`, whose parameter block changed, and the unversioned
/// `hipGetDeviceProperties`. Contexts are absent because HIP's are no more than devices.
const FUNCTIONS: &[&str] = &[
    "hip(Init|(Driver|Runtime)GetVersion|GetError(Name|String)|GetLastError)",
    "hip(GetDevice(Count|Flags|PropertiesR0600)?|SetDevice(Flags)?)",
    "hipDevice(Get|GetAttribute|GetName|GetUuid|GetPCIBusId|TotalMem|Synchronize|Reset)",
    "hipDevice([GS]etLimit|GetStreamPriorityRange|GetP2PAttribute|(Can|Enable|Disable).*Peer.*)",
    "hipDevice(GetDefaultMemPool|[GS]etMemPool|[GS]etGraphMemAttribute|GraphMemTrim)",
    "hip(Malloc(Managed|Async|FromPoolAsync)?|ExtMallocWithFlags|Free(Async)?)",
    "hipHost(Malloc|Free|Register|Unregister|GetDevicePointer|GetFlags)",
    "hipMem(GetInfo|GetAddressRange|AllocPitch|Advise|PrefetchAsync|RangeGetAttributes?)",
    "hipMem(Address.*|Create|Release|Map|Unmap|[GS]etAccess|GetAllocation.*|Retain.*|.*Shareable.*)",
    "hipMemPool.*",
    "hip(Pointer[GS]etAttributes?|DrvPointerGetAttributes|Ipc.*)",
    "hipMemcpy(|WithStream|Peer|[DHA]to[DHA]|2D|Param2D)(Async)?",
    "hipDrvMemcpy(3D|3DAsync|2DUnaligned)",
    "hipMemset(|D8|D16|D32|2D)(Async)?",
    "hipArray(3DCreate|3DGetDescriptor|Destroy)",
    "hip(TexObject.*|(Create|Destroy)SurfaceObject)",
    "hipStream(Create.*|Destroy|Query|Synchronize|Get(Flags|Priority)|WaitEvent|AddCallback)",
    "hipStream((Wait|Write)Value(32|64)|AttachMemAsync|.*Captur.*)",
    "hip(LaunchHostFunc|ThreadExchangeStreamCaptureMode|Event.*)",
    "hipModule(LoadData|Unload|GetFunction|GetGlobal|Launch(Cooperative)?Kernel|Occupancy.*)",
    "hipFuncGetAttribute",
    "hipGraph(Create|Destroy(Node)?|Clone|Launch|Upload|Instantiate(WithFlags)?|DebugDotPrint)",
    "hipGraph((Add|Remove)Dependencies|Get(Edges|Nodes|RootNodes)|Exec(Destroy|Update))",
    "hipGraphNode(FindInClone|GetDepend.*|GetType|[GS]etEnabled)",
    "hipGraphAdd(ChildGraph|Empty|Event(Record|Wait)|Host|Kernel|Mem(Alloc|Free|set))Node",
    "hipGraph(Exec)?(ChildGraph|Event.*|Host|Kernel|Mem(Alloc|Free|set))Node[GS]et(Params|Event|Graph)",
    "hipGraph(AddMemcpyNode|(Exec)?MemcpyNodeSetParams)1D",
    "hipDrvGraph.*Memcpy.*",
    "hip(Graph(Retain|Release)UserObject|UserObject.*)",
    "hip((Import|Destroy)ExternalMemory|ExternalMemoryGetMappedBuffer)",
];

/// Flag words, and the enums that functions take as plain integers.
const CONSTANTS: &str = "hip[A-Z].*|HIP_(TRS[AF]_.*|IPC_HANDLE_SIZE)";
const TYPES: &str = "hipGraphInstantiateFlags|hipGraphDebugDotFlags|hipMemRangeCoherencyMode\
    |hipStreamUpdateCaptureDependenciesFlags|hipUserObject(Retain)?Flags|hipComputeMode";

pub fn generate(include: &Path) -> Result<Vec<Generated>> {
    let headers = Headers {
        include,
        files: &["hip/hip_runtime_api.h"],
        version: ("HIP", &["HIP_VERSION_MAJOR", "HIP_VERSION_MINOR", "HIP_VERSION_PATCH"]),
    };
    let hip = headers.bind(|builder| {
        builder
            .clang_arg("-D__HIP_PLATFORM_AMD__")
            .allowlist_function(FUNCTIONS.join("|"))
            .blocklist_function(".*_spt")
            .allowlist_var(CONSTANTS)
            .allowlist_type(TYPES)
            // Bit fields that nothing reads, and whose accessors would outweigh everything else.
            .blocklist_type("hipDeviceArch_t")
    })?;
    let types = hip.types + "pub type hipDeviceArch_t = u32;";
    let list = function_list("Hip", "hipError_t", &hip.functions);
    Ok(vec![
        Generated::rust("ext/hip/src/types.rs", &hip.source, &types)?,
        Generated::rust(
            "ext/hip/src/functions.rs",
            &hip.source,
            &format!("use crate::*;\nuse core::ffi::*;\n\n{list}"),
        )?,
    ])
}

/// A call of `hip_sys::functions!`.
pub fn function_list(holder: &str, status: &str, functions: &[syn::Signature]) -> String {
    let list: String = functions.iter().map(|f| format!("    {}\n", declaration(f))).collect();
    format!("functions! {{ {holder}, {status}:\n{list}}}\n")
}
