//! `tex` and `tld4`, on the hardware's samplers.

use std::mem::offset_of;

use ptx::Type;
use ptx::ir::{Dest, Location, Lookup, Operand};
use zluda_protocol::ImageRecord;

use super::Record;
use crate::llvm::{Ir, Value};
use crate::lower::frame::Frame;
use crate::lower::{Result, unsupported};

const ALL_CHANNELS: u32 = 0xf;
/// Beyond any array's layers, and small enough to stay exact as a float beside a face's number.
const LAYER_LIMIT: u32 = 1 << 16;

/// The suffix of LLVM's intrinsics. The driver describes a line as a plane with one row.
pub fn dimension(at: &Location) -> &'static str {
    match (at.is_cube, at.layer, at.coordinates.len()) {
        (true, ..) => "cube",
        (_, Some(_), _) => "2darray",
        (_, _, 3) => "3d",
        _ => "2d",
    }
}

/// Gives a line's one coordinate its second.
pub fn in_plane<'a>(mut values: Vec<Value<'a>>, second: Value<'a>) -> Vec<Value<'a>> {
    values.resize(values.len().max(2), second);
    values
}

/// Results are integers to LLVM. It would merge a float's conversion to `.f16` into the lookup,
/// whose rounding AMD does not document.
fn texel_type(ir: &Ir) -> crate::llvm::Type<'_> {
    ir.int(32).vector(4)
}

impl<'a> Frame<'a> {
    /// The bits of four channels.
    pub(super) fn texel(
        &self,
        record: Record<'a>,
        lookup: &Lookup,
        at: &Location,
        offset: &[Operand],
    ) -> Result<Value<'a>> {
        let offset = self.read_all(offset)?;
        match at.coordinates[0].ty {
            Type::F32 => self.sample(record, lookup, at, &offset),
            _ => self.fetch(record, lookup, at, &offset),
        }
    }

    pub(super) fn write_texel(&self, dst: &[Dest], texel: Value<'a>) {
        let mut values = texel.elements();
        if dst[0].ty.element() == Type::F16 {
            values.iter_mut().for_each(|value| *value = value.to_float_bits().to_float(16));
        }
        if dst[0].ty == Type::F16x2 {
            values = values.chunks(2).map(|pair| self.ir.vector(pair)).collect();
        }
        self.write_all(dst, values);
    }

    /// Integer coordinates name a texel, and give zero outside the texture.
    fn fetch(
        &self,
        record: Record<'a>,
        lookup: &Lookup,
        at: &Location,
        offset: &[Value<'a>],
    ) -> Result<Value<'a>> {
        let (ir, zero) = (self.ir, self.ir.u32(0));
        let mut place = self.read_all(&at.coordinates)?;
        place.iter_mut().zip(offset).for_each(|(coordinate, by)| *coordinate = *coordinate + *by);
        let level = match lookup {
            Lookup::Base => None,
            Lookup::Level(level) => Some(*level),
            _ => return unsupported("a lookup by gradients at integer coordinates"),
        };
        if let (&[index], None, None) = (&place[..], at.layer, level) {
            let buffer = record.words(offset_of!(ImageRecord, buffer), 4);
            let name = "llvm.amdgcn.struct.buffer.load.format";
            return Ok(ir.intrinsic(name, &[texel_type(ir)], &[buffer, index, zero, zero, zero]));
        }
        let mut arguments = vec![ir.u32(ALL_CHANNELS)];
        arguments.extend(in_plane(place, zero));
        for operand in at.layer.into_iter().chain(level) {
            arguments.push(self.read(operand)?);
        }
        let image = record.image();
        arguments.extend([image, zero, zero]);
        let mip = if level.is_some() { ".mip" } else { "" };
        let name = format!("llvm.amdgcn.image.load{mip}.{}", dimension(at));
        Ok(ir.intrinsic(&name, &[texel_type(ir), zero.ty(), image.ty()], &arguments))
    }

    fn sample(
        &self,
        record: Record<'a>,
        lookup: &Lookup,
        at: &Location,
        offset: &[Value<'a>],
    ) -> Result<Value<'a>> {
        let (ir, float, zero) = (self.ir, self.ir.float(32), self.ir.u32(0));
        // A half is the middle of the only row, whether or not coordinates are normalised.
        let mut place = in_plane(self.read_all(&at.coordinates)?, float.real(0.5));
        let mut gradients = Vec::new();
        if let Lookup::Gradients(both) = lookup {
            for gradient in both {
                gradients.push(in_plane(self.read_all(gradient)?, float.real(0.0)));
            }
        }
        let layer = at.layer.map(|layer| self.read(layer)).transpose()?;
        let layer = layer.map(|layer| layer.min(LAYER_LIMIT, false).int_to_float(32, false));
        if at.is_cube {
            let face = Face::towards(ir, &place);
            gradients.iter_mut().for_each(|gradient| *gradient = face.gradient(gradient).into());
            place = face.location(layer).into();
        } else {
            place.extend(layer);
        }

        let mut sampler = record.words(offset_of!(ImageRecord, sampler), 4);
        let (action, channels) = match *lookup {
            Lookup::Base => ("sample.lz", ALL_CHANNELS),
            Lookup::Gradients(_) => ("sample.d", ALL_CHANNELS),
            Lookup::Level(level) => {
                place.push(self.read(level)?);
                ("sample.l", ALL_CHANNELS)
            }
            Lookup::Gather(channel) => {
                let kept = [!ImageRecord::TRUNCATE_COORDINATES, !0, !0, !0];
                sampler = sampler & ir.vector(&kept.map(|bits| ir.u32(bits)));
                ("gather4.lz", 1 << channel)
            }
        };
        // Offsets have six bits, and a byte each.
        let bytes = offset.iter().zip([0, 8, 16]).map(|(by, shift)| (*by & 63) << shift);
        let offset = bytes.reduce(|all, next| all | next);
        let image = record.image();
        let mut overloads = vec![texel_type(ir), float];
        overloads.extend((!gradients.is_empty()).then_some(float));
        overloads.extend([image.ty(), sampler.ty()]);
        let arguments = [ir.u32(channels)].into_iter().chain(offset).chain(gradients.concat());
        let arguments = arguments.chain(place).chain([image, sampler, ir.bool(false), zero, zero]);
        let with_offset = if offset.is_some() { ".o" } else { "" };
        let name = format!("llvm.amdgcn.image.{action}{with_offset}.{}", dimension(at));
        Ok(ir.intrinsic(&name, &overloads, &arguments.collect::<Vec<_>>()))
    }
}

/// Where a direction meets a cube.
struct Face<'a> {
    number: Value<'a>,
    /// Twice the direction's largest component.
    major: Value<'a>,
    /// One over the magnitude of that.
    scale: Value<'a>,
    /// From -0.5 to 0.5.
    place: [Value<'a>; 2],
}

impl<'a> Face<'a> {
    fn towards(ir: &'a Ir, direction: &[Value<'a>]) -> Self {
        let [number, major, s, t] = ["id", "ma", "sc", "tc"]
            .map(|part| ir.intrinsic(&format!("llvm.amdgcn.cube{part}"), &[], direction));
        let scale = major.abs().apply("llvm.amdgcn.rcp", &[]);
        Self { number, major, scale, place: [s * scale, t * scale] }
    }

    /// The sampler takes coordinates from 1 to 2, and counts eight faces to a layer.
    fn location(&self, layer: Option<Value<'a>>) -> [Value<'a>; 3] {
        let [s, t] = self.place.map(|coordinate| coordinate + 1.5);
        [s, t, layer.map_or(self.number, |layer| layer * 8.0 + self.number)]
    }

    /// How the place on the face moves as the direction does.
    fn gradient(&self, change: &[Value<'a>]) -> [Value<'a>; 2] {
        let [x, y, z] = [change[0], change[1], change[2]];
        let outwards = |value: Value<'a>| self.major.is_negative().select(-value, value);
        let by_axis = |on_x: Value<'a>, on_y: Value<'a>, on_z: Value<'a>| {
            on_x.or_when(self.number.at_least(2.0), on_y).or_when(self.number.at_least(4.0), on_z)
        };
        let minor = [by_axis(-outwards(z), x, outwards(x)), by_axis(-y, outwards(z), -y)];
        let major = outwards(by_axis(x, y, z)) * 2.0;
        [0, 1].map(|axis| (minor[axis] - self.place[axis] * major) * self.scale)
    }
}
