//! Image instructions, whose mnemonics say what their addresses hold, and formatted buffers.

use super::{Builder, Lowered};
use crate::Generation;
use crate::check::{Counter, Registers};
use crate::decode::{Buffer, Image};
use crate::exec::image::{self, Action, ImageAccess, Part};
use crate::exec::{Detail, Op, Source};
use crate::image::Shape;
use crate::semantics::Type;

/// The parts of a name such as `sample_d_o_g16`.
struct Form {
    action: Action,
    has_offset: bool,
    has_gradients: bool,
    narrow_gradients: bool,
    has_level: bool,
}

impl Form {
    /// Implicit gradients, biases and depth comparisons are for graphics.
    fn parse(name: &str) -> Option<Self> {
        let (name, narrow_gradients) =
            name.strip_suffix("_g16").map_or((name, false), |n| (n, true));
        let (name, has_offset) = name.strip_suffix("_o").map_or((name, false), |n| (n, true));
        let action = match name {
            "load" | "load_mip" => Action::Load,
            "store" | "store_mip" => Action::Store,
            "sample_lz" | "sample_l" | "sample_d" => Action::Sample,
            "gather4_lz" => Action::Gather,
            _ => return None,
        };
        let has_level = name.ends_with("_mip") || name.ends_with("_l");
        Some(Self {
            action,
            has_offset,
            has_gradients: name == "sample_d",
            narrow_gradients,
            has_level,
        })
    }
}

impl Builder {
    pub(super) fn image(&mut self, name: &str, fields: &Image) -> Lowered {
        let form = Form::parse(name).filter(|_| !fields.for_graphics && fields.channels != 0)?;
        let shape = Shape::new(fields.dimension.into())?;
        let gathers = form.action == Action::Gather;
        if gathers && (shape.axes() != 2 || !fields.channels.is_power_of_two()) {
            return None;
        }
        let samples = gathers || form.action == Action::Sample;
        let resource = self.sgprs(fields.resource, 8)?;
        let sampler = if samples { self.sgprs(fields.sampler, 4)? } else { 0 };
        let count = if gathers { 4 } else { fields.channels.count_ones() as u8 };
        self.image_data(form.action, fields.data, count, fields.coherent)?;
        self.each_half(|builder| {
            let mut used = 0;
            // Each group of numbers starts a new register.
            let mut group = |count: usize, narrow: bool| {
                let first = used;
                used += if narrow { count.div_ceil(2) } else { count };
                let part = |index: usize| {
                    let register = fields.address_register(first + (index >> u8::from(narrow)))?;
                    let half = narrow.then_some(index % 2 == 1);
                    Some(Part { row: builder.vgprs(register, 1), half })
                };
                (0..count).map(part).collect::<Option<Vec<_>>>()
            };
            let offset = group(form.has_offset.into(), false)?.pop();
            let slopes = if form.has_gradients { shape.axes() } else { 0 };
            let mut gradients = group(slopes, form.narrow_gradients)?;
            gradients.extend(group(slopes, form.narrow_gradients)?);
            let body = shape.axes() + usize::from(shape.has_layers()) + usize::from(form.has_level);
            let mut coordinates = group(body, fields.narrow_address)?;
            let level = coordinates.pop_if(|_| form.has_level);
            let access = ImageAccess {
                action: form.action,
                shape,
                channels: fields.channels,
                data: builder.row(fields.data),
                resource,
                sampler,
                unnormalised: fields.unnormalised,
                offset,
                gradients,
                coordinates,
                level,
            };
            let detail = Detail::Image(access.into());
            builder.ops.push(Op { exec: builder.exec, detail, ..Op::new(image::image) });
            Some(())
        })
    }

    /// `channels` is the end of the name: `x` to `xyzw`.
    pub(super) fn formatted_buffer(
        &mut self,
        verb: &str,
        channels: &str,
        fields: &Buffer,
    ) -> Lowered {
        let action = match verb {
            "load" if "xyzw".starts_with(channels) => Action::Load,
            "store" if "xyzw".starts_with(channels) => Action::Store,
            _ => return None,
        };
        let resource = self.sgprs(fields.resource, 4)?;
        let scalar_offset = self.uniform(fields.scalar_offset, Type::B32)?.low;
        self.image_data(action, fields.data, channels.len() as u8, fields.coherent)?;
        self.each_half(|builder| {
            let offset = builder.optional_vgpr(fields.vector_offset, Type::B32)?.low;
            let index = builder.optional_vgpr(fields.index, Type::B32)?.low;
            let access = ImageAccess {
                action,
                shape: Shape::Line,
                channels: (1 << channels.len()) - 1,
                data: builder.row(fields.data),
                resource,
                sampler: 0,
                unnormalised: true,
                offset: None,
                gradients: Vec::new(),
                coordinates: Vec::new(),
                level: None,
            };
            builder.ops.push(Op {
                exec: builder.exec,
                low: [offset, Source::ZERO, Source::constant(fields.offset as u32)],
                high: [index, scalar_offset, Source::ZERO],
                detail: Detail::Image(access.into()),
                ..Op::new(image::formatted_buffer)
            });
            Some(())
        })
    }

    /// Notes the registers that are stored or loaded, and the counter that waits for them.
    fn image_data(&mut self, action: Action, first: u8, count: u8, coherent: bool) -> Lowered {
        first.checked_add(count - 1)?;
        self.counters.vmem += 1;
        let counter = match action {
            Action::Store => {
                self.vgprs(first, count);
                return Some(());
            }
            Action::Sample | Action::Gather if self.generation == Generation::Rdna4 => {
                Counter::Sample
            }
            _ => Counter::Load,
        };
        self.polls |= coherent;
        self.effects.loads = Registers::vector(first, count);
        self.effects.counters = 1 << counter as u8;
        Some(())
    }
}
