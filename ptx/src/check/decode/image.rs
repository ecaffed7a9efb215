//! Texture and surface instructions.

use super::memory::{LOAD_CACHE_OPS, STORE_CACHE_OPS};
use super::{Arg, ArgKind, Decoder, Width};
use crate::Type::{self, *};
use crate::diagnostic::Result;
use crate::ir::{AtomicOp, Base, Bounds, ImageOp, Location, Lookup, Op, Operand, Query, Value};
use crate::syntax::Constant;
use crate::{Opaque, Space};

#[derive(Clone, Copy)]
struct Geometry {
    axes: usize,
    is_layered: bool,
    is_cube: bool,
}

const fn geometry(axes: usize, is_layered: bool, is_cube: bool) -> Geometry {
    Geometry { axes, is_layered, is_cube }
}

/// Ordered so that each instruction takes a run of them.
const GEOMETRIES: &[(&str, Geometry)] = &[
    (".a1d", geometry(1, true, false)),
    (".1d", geometry(1, false, false)),
    (".3d", geometry(3, false, false)),
    (".2d", geometry(2, false, false)),
    (".a2d", geometry(2, true, false)),
    (".cube", geometry(3, false, true)),
    (".acube", geometry(3, true, true)),
];
const BOUNDS: &[(&str, Bounds)] =
    &[(".trap", Bounds::Trap), (".clamp", Bounds::Clamp), (".zero", Bounds::Zero)];

/// Ordered so that surfaces take the first seven, and textures all but the first.
const QUERIES: &[(&str, Query)] = &[
    (".memory_layout", Query::LinearLayout),
    (".width", Query::Width),
    (".height", Query::Height),
    (".depth", Query::Depth),
    (".channel_data_type", Query::ChannelType),
    (".channel_order", Query::ChannelOrder),
    (".array_size", Query::Layers),
    (".num_mipmap_levels", Query::Levels),
    (".num_samples", Query::Samples),
    (".normalized_coords", Query::Normalised),
    (".filter_mode", Query::Filter),
    (".addr_mode_0", Query::AddressMode(0)),
    (".addr_mode_1", Query::AddressMode(1)),
    (".addr_mode_2", Query::AddressMode(2)),
];

/// The first `count` elements of a vector, which may be padded to four.
fn components(argument: &Arg, count: usize) -> Result<&[Arg]> {
    match &argument.kind {
        ArgKind::Vector(elements) if elements.len() == 4 => Ok(&elements[..count]),
        _ => Ok(&argument.elements(count.next_power_of_two())?[..count]),
    }
}

/// A vector that mixes an index with coordinates takes registers of any 32-bit type.
fn word(argument: &Arg, ty: Type) -> Result<Operand> {
    let is_register = matches!(argument.kind, ArgKind::Reg(..));
    Ok(Operand { ty, ..argument.source(if is_register { B32 } else { ty })? })
}

fn vector(argument: &Arg, count: usize, ty: Type) -> Result<Vec<Operand>> {
    components(argument, count)?.iter().map(|part| part.source(ty)).collect()
}

fn location(argument: &Arg, geometry: Geometry, ty: Type) -> Result<Location> {
    let layers = usize::from(geometry.is_layered);
    let (layer, coordinates) = components(argument, layers + geometry.axes)?.split_at(layers);
    Ok(Location {
        coordinates: coordinates.iter().map(|part| word(part, ty)).collect::<Result<_>>()?,
        layer: layer.first().map(|part| word(part, U32)).transpose()?,
        is_cube: geometry.is_cube,
    })
}

/// `None` for a kernel's parameter, which only OpenCL passes by name.
fn handle(argument: &Arg) -> Result<Option<Operand>> {
    let value = match argument.kind {
        ArgKind::Memory { space: Some(Space::KernelParam), .. } => return Ok(None),
        ArgKind::Memory { base: Base::Reg(reg), offset: 0, .. } => Value::Reg(reg),
        ArgKind::Memory { base: Base::Symbol(symbol), space: Some(Space::Global), offset: 0 }
        | ArgKind::Variable { symbol, space: Space::Global, offset: 0, .. } => {
            Value::Address(symbol, 0)
        }
        ArgKind::Reg(..) => return argument.source(U64).map(Some),
        _ => return argument.mismatch("a texture or a surface"),
    };
    Ok(Some(Operand { ty: U64, value }))
}

impl<'s> Decoder<'s, '_> {
    pub(super) fn image(&mut self) -> Result<Op> {
        let (image, op) = match self.form.opcode {
            "tex" | "tld4" => return self.sample(),
            "txq" | "suq" => self.query()?,
            "istypep" => {
                let (kind, [p, a]) = (self.form.one_of(&Opaque::NAMES)?, self.operands()?);
                (a, ImageOp::Is { kind, dst: p.dest(Pred)? })
            }
            _ => self.surface()?,
        };
        self.on_image(image, op)
    }

    fn on_image(&self, image: &Arg, op: ImageOp) -> Result<Op> {
        Ok(match handle(image)? {
            Some(handle) => Op::Image { handle, op: op.into() },
            None => Op::Unsupported { what: "a texture or surface that is a parameter".into() },
        })
    }

    fn sample(&mut self) -> Result<Op> {
        let (form, channels) = (&mut self.form, [(".r", 0), (".g", 1), (".b", 2), (".a", 3)]);
        let channel = if form.opcode == "tld4" { Some(form.one_of(&channels)?) } else { None };
        // How many operands say which level to read.
        let modes = [(".base", 0), (".level", 1), (".grad", 2)];
        let level_operands = if channel.is_none() { form.choice(&modes).unwrap_or(0) } else { 0 };
        let geometry = form.one_of(&GEOMETRIES[if channel.is_some() { 3 } else { 0 }..])?;
        let count = form.one_of(&[(".v4", 4), (".v2", 2)])?;
        let ty = form.ty(if count == 2 { &[F16x2] } else { &[U32, S32, F16, F32] })?;
        let needs_floats = geometry.is_cube || channel.is_some();
        let coordinate = form.ty(if needs_floats { &[F32] } else { &[S32, F32] })?;

        let (d, image, at, rest) = match self.arguments {
            [d, Arg { kind: ArgKind::Image(parts), .. }, rest @ ..] => match &parts[..] {
                [image, at] => (d, image, at, rest),
                _ => return Ok(Op::Unsupported { what: "a separate sampler".into() }),
            },
            [d, image, at, rest @ ..] => (d, image, at, rest),
            _ => return self.form.invalid("has the wrong number of operands"),
        };
        let Some((levels, optional)) = rest.split_at_checked(level_operands) else {
            return self.form.invalid("has the wrong number of operands");
        };
        let slopes = |argument| vector(argument, geometry.axes, F32);
        let lookup = match (channel, levels) {
            (Some(channel), _) => Lookup::Gather(channel),
            (_, [level]) => Lookup::Level(level.source(coordinate)?),
            (_, [across, down]) => Lookup::Gradients([slopes(across)?, slopes(down)?]),
            _ => Lookup::Base,
        };
        let is_offset = |argument: &Arg| match argument.kind {
            ArgKind::Vector(_) | ArgKind::Constant(Constant::Integer { .. }) => true,
            ArgKind::Reg(_, ty) => ty.is_integer(),
            _ => false,
        };
        let offset = match optional {
            [] => Vec::new(),
            [e] if is_offset(e) && geometry.is_cube => return self.form.invalid("takes no offset"),
            [e] if is_offset(e) => vector(e, geometry.axes, S32)?,
            [_] | [_, _] => return Ok(Op::Unsupported { what: "a depth comparison".into() }),
            _ => return self.form.invalid("has the wrong number of operands"),
        };
        let (values, resident) = d.split();
        let op = ImageOp::Sample {
            lookup,
            dst: self.dests(values.elements(count)?, ty, Width::Exact)?,
            resident: resident.map(|p| self.dest_or_sink(p, Pred, Width::Exact)).transpose()?,
            at: location(at, geometry, coordinate)?,
            offset,
        };
        self.on_image(image, op)
    }

    fn query(&mut self) -> Result<(&'s Arg, ImageOp)> {
        let is_texture = self.form.opcode == "txq";
        let level = match is_texture && self.form.flag(".level") {
            true => Some(self.last_operand()?.source(S32)?),
            false => None,
        };
        let queries = match (is_texture, level) {
            (false, _) => &QUERIES[..7],
            (true, Some(_)) => &QUERIES[1..4],
            (true, None) => &QUERIES[1..],
        };
        let (query, ty) = (self.form.one_of(queries)?, self.form.ty(&[B32])?);
        let [d, a] = self.operands()?;
        Ok((a, ImageOp::Query { query, dst: d.dest(ty)?, level }))
    }

    fn surface(&mut self) -> Result<(&'s Arg, ImageOp)> {
        let [first, second] = self.operands()?;
        let opcode = self.form.opcode;
        let (place, data) = if opcode == "suld" { (second, first) } else { (first, second) };
        let ArgKind::Image(parts) = &place.kind else {
            return place.mismatch("a surface and its coordinates in brackets");
        };
        let [image, at] = &parts[..] else { return self.form.invalid("takes no sampler") };
        let form = &mut self.form;
        let addressing = [(".b", false), (".p", true)];
        let by_element = form.one_of(&addressing[..if opcode == "suld" { 1 } else { 2 }])?;
        let has_layers = !by_element && opcode != "sured";
        let at =
            location(at, form.one_of(&GEOMETRIES[if has_layers { 0..5 } else { 1..4 }])?, S32)?;
        let bounds = form.one_of(BOUNDS)?;
        if opcode == "sured" {
            let op = form.one_of(&[
                (".add", AtomicOp::Add),
                (".min", AtomicOp::Min),
                (".max", AtomicOp::Max),
                (".and", AtomicOp::And),
                (".or", AtomicOp::Or),
            ])?;
            let ty = form.ty(match (op, by_element) {
                (AtomicOp::Min | AtomicOp::Max, true) => &[B32, B64],
                (AtomicOp::Min | AtomicOp::Max, false) => &[U32, S32, U64, S64],
                (AtomicOp::Add, false) => &[U32, S32, U64],
                _ => &[B32],
            })?;
            let b = data.elements(1)?[0].source(ty)?;
            return Ok((image, ImageOp::Reduce { op, scaled: by_element, at, bounds, b }));
        }
        let cache = form.choice(if opcode == "suld" { LOAD_CACHE_OPS } else { STORE_CACHE_OPS });
        let count = form.choice(&[(".v2", 2), (".v4", 4)]).unwrap_or(1);
        let types = [B8, B16, B32, B64];
        let ty = form.ty(&types[if by_element { 2..3 } else { 0..4 - count / 4 }])?;
        let data = data.elements(count)?;
        if opcode == "suld" {
            let dst = self.dests(data, ty, Width::AtLeast)?;
            return Ok((image, ImageOp::Load { dst, at, bounds, cache }));
        }
        let values = data.iter().map(|part| part.source_of_width(ty, Width::AtLeast));
        let values = values.collect::<Result<_>>()?;
        Ok((image, ImageOp::Store { formatted: by_element, at, bounds, values }))
    }
}
