//! A table of attributes, and what finalising it checks.

use std::collections::BTreeMap;
use std::result::Result as StdResult;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::engines;
use super::operand::Operand;
use super::operation::{self, Operation};
use super::program::Program;
use super::schema::{self, Attribute, Kind, Rule};
use crate::prelude::*;

#[derive(Clone, Serialize, Deserialize)]
pub enum Values {
    /// As [`schema::read`] gives them.
    Words(Vec<i64>),
    #[serde(serialize_with = "write_parts", deserialize_with = "read_parts")]
    Descriptors(Vec<Arc<Descriptor>>),
}

fn write_parts<S: Serializer>(parts: &[Arc<Descriptor>], to: S) -> StdResult<S::Ok, S::Error> {
    to.collect_seq(parts.iter().map(|part| &**part))
}

fn read_parts<'a, D: Deserializer<'a>>(from: D) -> StdResult<Vec<Arc<Descriptor>>, D::Error> {
    Ok(Vec::<Descriptor>::deserialize(from)?.into_iter().map(Arc::new).collect())
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Descriptors(parts) => parts.len(),
        }
    }
}

/// Its JSON is the form in which a program stores a plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct Descriptor {
    kind: u32,
    attributes: BTreeMap<u32, Values>,
    #[serde(skip)]
    is_finalized: bool,
    /// Of a finalised operation graph.
    #[serde(skip)]
    program: Option<Arc<Program>>,
}

const JSON: [Attribute; 3] = [
    CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
    CUDNN_ATTR_KERNEL_CACHE_JSON_REPRESENTATION,
    CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
];

impl Descriptor {
    pub fn new(kind: Kind) -> Self {
        Self { kind: kind.0, attributes: BTreeMap::new(), is_finalized: false, program: None }
    }

    /// A finalised one of our own making.
    pub fn with(
        kind: Kind,
        attributes: impl IntoIterator<Item = (Attribute, Values)>,
    ) -> Arc<Self> {
        let attributes = attributes.into_iter().map(|(name, values)| (name.0, values)).collect();
        Self { attributes, is_finalized: true, ..Self::new(kind) }.into()
    }

    pub fn kind(&self) -> Kind {
        cudnnBackendDescriptorType_t(self.kind)
    }

    pub fn is_finalized(&self) -> bool {
        self.is_finalized
    }

    pub fn check_is(&self, kind: Kind) -> Result {
        valid(self.is_finalized && self.kind() == kind)
    }

    pub fn set(&mut self, attribute: Attribute, values: Values) -> Result {
        valid(!self.is_finalized)?;
        self.attributes.insert(attribute.0, values);
        Ok(())
    }

    pub fn get(&self, attribute: Attribute, rule: &Rule) -> Result<Values> {
        ensure(self.is_finalized, Error::Unavailable)?;
        if JSON.contains(&attribute) {
            let text = serde_json::to_vec(self).map_err(|_| Error::Internal)?;
            return Ok(Values::Words(text.into_iter().chain([0]).map(i64::from).collect()));
        }
        let values = engines::result(self, attribute)?
            .or_else(|| self.attributes.get(&attribute.0).cloned());
        Ok(values.unwrap_or_else(|| Values::Words(rule.default.into_iter().collect())))
    }

    pub fn words(&self, attribute: Attribute) -> &[i64] {
        match self.attributes.get(&attribute.0) {
            Some(Values::Words(words)) => words,
            _ => &[],
        }
    }

    /// An error if it is not set and has no default.
    pub fn word(&self, attribute: Attribute) -> Result<i64> {
        let word = self.words(attribute).first().copied();
        word.or_else(|| schema::default(self.kind(), attribute)).ok_or(Error::InvalidValue)
    }

    /// The value of a C enum.
    pub fn choice(&self, attribute: Attribute) -> Result<u32> {
        self.word(attribute).map(|word| word as u32)
    }

    pub fn real(&self, attribute: Attribute) -> Result<f64> {
        self.word(attribute).map(|word| f64::from_bits(word as u64))
    }

    pub fn parts(&self, attribute: Attribute) -> &[Arc<Self>] {
        match self.attributes.get(&attribute.0) {
            Some(Values::Descriptors(parts)) => parts,
            _ => &[],
        }
    }

    pub fn part(&self, attribute: Attribute) -> Result<&Arc<Self>> {
        self.parts(attribute).first().ok_or(Error::InvalidValue)
    }

    pub fn program(&self) -> Result<&Arc<Program>> {
        self.program.as_ref().ok_or(Error::InvalidValue)
    }

    pub fn finalize(&mut self) -> Result {
        if let Some(&attribute) = JSON.iter().find(|it| !self.words(**it).is_empty()) {
            return self.restore(attribute);
        }
        match self.kind() {
            CUDNN_BACKEND_TENSOR_DESCRIPTOR => Operand::check(self)?,
            CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR => _ = operation::geometry(self)?,
            CUDNN_BACKEND_POINTWISE_DESCRIPTOR => _ = operation::pointwise(self)?,
            CUDNN_BACKEND_MATMUL_DESCRIPTOR => _ = self.word(CUDNN_ATTR_MATMUL_COMP_TYPE)?,
            CUDNN_BACKEND_REDUCTION_DESCRIPTOR => _ = operation::reduction(self)?,
            CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR => {
                let parts = self.parts(CUDNN_ATTR_OPERATIONGRAPH_OPS).iter();
                let operations = parts.map(|part| Operation::new(part)).collect::<Result<_>>()?;
                self.program = Some(Program::new(operations)?.into());
            }
            CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR => {
                _ = self.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)?.program()?
            }
            CUDNN_BACKEND_ENGINE_DESCRIPTOR => _ = engines::chosen(self)?,
            CUDNN_BACKEND_ENGINECFG_DESCRIPTOR => {
                engines::chosen(self.part(CUDNN_ATTR_ENGINECFG_ENGINE)?)?;
                // No engine has a knob.
                valid(self.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES).is_empty())?;
            }
            CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR => {
                self.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG)?
                    .check_is(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR)?;
            }
            CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR => {
                let ids = self.words(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
                valid(ids.len() == self.words(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).len())?;
            }
            CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR
            | CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR
            | CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR => {}
            _ => _ = Operation::new(self)?,
        }
        self.is_finalized = true;
        Ok(())
    }

    /// Becomes what the text in this attribute describes.
    fn restore(&mut self, attribute: Attribute) -> Result {
        let text =
            self.words(attribute).iter().map(|word| *word as u8).take_while(|byte| *byte != 0);
        let stored = serde_json::from_slice::<Self>(&Vec::from_iter(text));
        let mut stored = stored.or_else(|_| refuse("JSON that another cuDNN has written"))?;
        valid(stored.kind == self.kind)?;
        stored.finalize_all().map(|()| *self = stored)
    }

    fn finalize_all(&mut self) -> Result {
        self.attributes.retain(|name, _| JSON.iter().all(|json| json.0 != *name));
        for values in self.attributes.values_mut() {
            if let Values::Descriptors(parts) = values {
                parts.iter_mut().try_for_each(|part| Arc::make_mut(part).finalize_all())?;
            }
        }
        self.finalize()
    }
}
