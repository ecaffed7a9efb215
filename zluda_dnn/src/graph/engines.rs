//! The engines of an operation graph, and the heuristic that ranks them.

use std::sync::Arc;

use super::descriptor::{Descriptor, Values};
use super::program::Program;
use super::schema::Attribute;
use crate::convolution::Engine;
use crate::prelude::*;

/// By their global indices, which are also their ranks. They differ only in convolutions.
fn engines(program: &Program) -> &'static [Engine] {
    if program.convolves() { &[Engine::Best, Engine::Own] } else { &[Engine::Own] }
}

pub fn chosen(engine: &Descriptor) -> Result<(&Arc<Program>, Engine)> {
    let program = engine.part(CUDNN_ATTR_ENGINE_OPERATION_GRAPH)?.program()?;
    let index = engine.word(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)?;
    valid(index >= 0)?;
    // Programs try the indices that NVIDIA's engines have, and pass over this status.
    Ok((program, *engines(program).get(index as usize).ok_or(Error::NotSupported)?))
}

/// The value of an attribute that is worked out, and not stored.
pub fn result(descriptor: &Descriptor, attribute: Attribute) -> Result<Option<Values>> {
    Ok(Some(match attribute {
        CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT => {
            Values::Words(vec![engines(descriptor.program()?).len() as i64])
        }
        CUDNN_ATTR_ENGINEHEUR_RESULTS => {
            let graph = descriptor.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)?;
            let count = engines(graph.program()?).len() as i64;
            let is_fallback =
                descriptor.choice(CUDNN_ATTR_ENGINEHEUR_MODE)? == CUDNN_HEUR_MODE_FALLBACK.0;
            let first = if is_fallback { count - 1 } else { 0 };
            Values::Descriptors((first..count).map(|index| configuration(graph, index)).collect())
        }
        CUDNN_ATTR_ENGINE_NUMERICAL_NOTE if chosen(descriptor)?.1 == Engine::Best => {
            Values::Words(vec![CUDNN_NUMERICAL_NOTE_WINOGRAD.0.into()])
        }
        _ => return Ok(None),
    }))
}

fn configuration(graph: &Arc<Descriptor>, index: i64) -> Arc<Descriptor> {
    let attributes = [
        (CUDNN_ATTR_ENGINE_OPERATION_GRAPH, Values::Descriptors(vec![graph.clone()])),
        (CUDNN_ATTR_ENGINE_GLOBAL_INDEX, Values::Words(vec![index])),
    ];
    let engine =
        Values::Descriptors(vec![Descriptor::with(CUDNN_BACKEND_ENGINE_DESCRIPTOR, attributes)]);
    Descriptor::with(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, [(CUDNN_ATTR_ENGINECFG_ENGINE, engine)])
}
