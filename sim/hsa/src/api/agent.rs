//! Queries about agents and their instruction sets.

use super::{Answer, Out, UserData, Visitor, image, unsupported, visit};
use crate::agent::{Agent, Gpu, host_cores};
use crate::error::{Error, Result};
use crate::model::*;
use crate::{clock, queue, runtime};
use hsa_sys::*;
use zluda_sim_isa::Generation;

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(visitor: Visitor<hsa_agent_t>, data: UserData) -> Result<()> {
    visit(Agent::all()?.map(Agent::handle), visitor, data)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_get_info(agent: hsa_agent_t, attribute: u32, answer: Answer) -> Result<()> {
    let agent = Agent::from_handle(agent)?;
    let specific = match agent {
        Agent::Cpu => cpu_info(attribute, &answer),
        Agent::Gpu(gpu) => gpu_info(gpu, hsa_agent_info_t(attribute), &answer)
            .or_else(|| amd_gpu_info(gpu, hsa_amd_agent_info_s(attribute), &answer))
            .or_else(|| image::agent_info(attribute, &answer)),
    };
    specific.unwrap_or_else(|| match hsa_agent_info_t(attribute) {
        HSA_AGENT_INFO_MACHINE_MODEL => answer.is(HSA_MACHINE_MODEL_LARGE),
        HSA_AGENT_INFO_VERSION_MAJOR | HSA_AGENT_INFO_VERSION_MINOR => answer.is(1u16),
        HSA_AGENT_INFO_EXTENSIONS => answer.is([0u8; 128]),
        HSA_AGENT_INFO_NODE => answer.is(agent.node()),
        _ if attribute == HSA_AMD_AGENT_INFO_DRIVER_NODE_ID.0 => answer.is(agent.node()),
        _ => unsupported::attribute("hsa_agent_get_info", attribute),
    })
}

fn cpu_info(attribute: u32, answer: &Answer) -> Option<Result<()>> {
    Some(match hsa_agent_info_t(attribute) {
        HSA_AGENT_INFO_NAME | HSA_AGENT_INFO_VENDOR_NAME => answer.is_text::<64>("CPU"),
        HSA_AGENT_INFO_DEVICE => answer.is(HSA_DEVICE_TYPE_CPU),
        HSA_AGENT_INFO_PROFILE => answer.is(HSA_PROFILE_FULL),
        HSA_AGENT_INFO_FEATURE => answer.is(0u32),
        _ => match hsa_amd_agent_info_s(attribute) {
            HSA_AMD_AGENT_INFO_PRODUCT_NAME => answer.is_text::<64>("CPU"),
            HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT => answer.is(host_cores() as u32),
            _ => return None,
        },
    })
}

fn gpu_info(gpu: Gpu, attribute: hsa_agent_info_t, answer: &Answer) -> Option<Result<()>> {
    Some(match attribute {
        HSA_AGENT_INFO_NAME => answer.is_text::<64>(gpu.model.name),
        HSA_AGENT_INFO_VENDOR_NAME => answer.is_text::<64>("AMD"),
        HSA_AGENT_INFO_DEVICE => answer.is(HSA_DEVICE_TYPE_GPU),
        HSA_AGENT_INFO_PROFILE => answer.is(HSA_PROFILE_BASE),
        HSA_AGENT_INFO_FEATURE => answer.is(HSA_AGENT_FEATURE_KERNEL_DISPATCH),
        HSA_AGENT_INFO_WAVEFRONT_SIZE => answer.is(WAVEFRONT_SIZE),
        HSA_AGENT_INFO_WORKGROUP_MAX_DIM => answer.is([1024u16; 3]),
        HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => answer.is(1024u32),
        HSA_AGENT_INFO_GRID_MAX_DIM => answer.is([u32::MAX; 3]),
        HSA_AGENT_INFO_GRID_MAX_SIZE => answer.is(u32::MAX),
        HSA_AGENT_INFO_QUEUES_MAX => answer.is(128u32),
        HSA_AGENT_INFO_QUEUE_MIN_SIZE => answer.is(queue::MIN_SIZE),
        HSA_AGENT_INFO_QUEUE_MAX_SIZE => answer.is(queue::MAX_SIZE),
        HSA_AGENT_INFO_QUEUE_TYPE => answer.is(HSA_QUEUE_TYPE_MULTI),
        HSA_AGENT_INFO_CACHE_SIZE => answer.is([32 << 10, gpu.model.l2_size, 0, 0]),
        HSA_AGENT_INFO_EXTENSIONS => {
            let mut bits = [0u8; 128];
            bits[0] = u8::from(image::is_enabled()) << HSA_EXTENSION_IMAGES.0;
            answer.is(bits)
        }
        HSA_AGENT_INFO_ISA => answer.is(isa_of(gpu)),
        _ => return None,
    })
}

fn amd_gpu_info(gpu: Gpu, attribute: hsa_amd_agent_info_s, answer: &Answer) -> Option<Result<()>> {
    let model = gpu.model;
    Some(match attribute {
        HSA_AMD_AGENT_INFO_PRODUCT_NAME => answer.is_text::<64>(&model.product_name()),
        HSA_AMD_AGENT_INFO_UUID => match gpu.serial_number() {
            Some(serial) => answer.is_text::<21>(&format!("GPU-{serial:016x}")),
            None => answer.is_text::<7>("GPU-XX"),
        },
        HSA_AMD_AGENT_INFO_CHIP_ID => answer.is(model.pci_device_id),
        HSA_AMD_AGENT_INFO_BDFID => answer.is(gpu.pci_location()),
        HSA_AMD_AGENT_INFO_DRIVER_UID => answer.is(gpu.driver_id()),
        HSA_AMD_AGENT_INFO_DOMAIN
        | HSA_AMD_AGENT_INFO_ASIC_REVISION
        | HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG => answer.is(0u32),
        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT
        | HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT => answer.is(model.compute_units),
        HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES => answer.is(has_cooperative_queues(gpu)),
        HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES => answer.is(model.shader_engines),
        HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE => answer.is(2u32),
        HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU => answer.is(SIMDS_PER_CU),
        HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU => answer.is(SIMDS_PER_CU * WAVES_PER_SIMD),
        HSA_AMD_AGENT_INFO_NUM_XCC => answer.is(1u32),
        HSA_AMD_AGENT_INFO_NUM_SDMA_ENG => answer.is(COPY_ENGINES as u32),
        HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY => answer.is(model.engine_mhz),
        HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY => answer.is(clock::GPU_FREQUENCY),
        HSA_AMD_AGENT_INFO_CACHELINE_SIZE => answer.is(CACHE_LINE_SIZE),
        HSA_AMD_AGENT_INFO_MEMORY_WIDTH => answer.is(model.memory_bus_bits),
        HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY => answer.is(model.memory_mhz),
        HSA_AMD_AGENT_INFO_MEMORY_AVAIL => {
            runtime::get().and_then(|runtime| answer.is(runtime.usage.available(gpu)))
        }
        // The constant is the number of a bit, not a mask.
        HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES => {
            answer.is(u64::from(model.is_integrated()) << HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU.0)
        }
        HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX | HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT => {
            answer.is(model.memory_size)
        }
        HSA_AMD_AGENT_INFO_HDP_FLUSH => answer.is([0usize; 2]),
        HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => answer.is(false),
        HSA_AMD_AGENT_INFO_NEAREST_CPU => answer.is(Agent::Cpu.handle()),
        _ => return None,
    })
}

/// On RDNA 2, HIP synchronises a grid through the global wave sync unit, which is not simulated.
pub fn has_cooperative_queues(gpu: Gpu) -> bool {
    gpu.model.processor().generation() > Generation::Rdna2
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_extension_supported(
    extension: u16,
    agent: hsa_agent_t,
    _major: u16,
    _minor: u16,
    supported: Out<bool>,
) -> Result<()> {
    let has_images = Agent::from_handle(agent)?.gpu().is_some() && image::is_enabled();
    supported.write(has_images && u32::from(extension) == HSA_EXTENSION_IMAGES.0)
}

/// A hint: the host's caches keep everything coherent.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_coherency_set_type(agent: hsa_agent_t, _kind: u32) -> Result<()> {
    Gpu::from_handle(agent).map(drop)
}

fn isa_of(gpu: Gpu) -> hsa_isa_t {
    hsa_isa_t { handle: gpu.model.target_version.into() }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(
    agent: hsa_agent_t,
    visitor: Visitor<hsa_isa_t>,
    data: UserData,
) -> Result<()> {
    visit(Agent::from_handle(agent)?.gpu().map(isa_of), visitor, data)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(
    isa: hsa_isa_t,
    attribute: hsa_isa_info_t,
    answer: Answer,
) -> Result<()> {
    let gpu = Agent::all()?.filter_map(Agent::gpu).find(|&gpu| isa_of(gpu).handle == isa.handle);
    let name = format!("amdgcn-amd-amdhsa--{}\0", gpu.ok_or(Error::INVALID_ISA)?.model.name);
    match attribute {
        HSA_ISA_INFO_NAME_LENGTH => answer.is(name.len() as u32),
        HSA_ISA_INFO_NAME => answer.is_bytes(name.as_bytes()),
        _ => unsupported::attribute("hsa_isa_get_info_alt", attribute.0),
    }
}
