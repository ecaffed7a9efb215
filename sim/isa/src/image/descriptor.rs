//! Image and sampler descriptors, which the manuals call T# and S#.

use super::{Checked, Format, LinearLayout, Swizzle, field, require};
use crate::Generation::{self, Rdna2, Rdna4};

/// In the order of an instruction's DIM field, and of a descriptor's type from 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Line,
    Plane,
    Volume,
    Cube,
    Lines,
    Planes,
}

impl Shape {
    pub fn new(code: u32) -> Option<Self> {
        use Shape::*;
        [Line, Plane, Volume, Cube, Lines, Planes].get(code as usize).copied()
    }

    /// How many axes are filtered.
    pub fn axes(self) -> usize {
        match self {
            Self::Line | Self::Lines => 1,
            Self::Volume => 3,
            _ => 2,
        }
    }

    /// A further coordinate picks a layer or a face.
    pub fn has_layers(self) -> bool {
        matches!(self, Self::Cube | Self::Lines | Self::Planes)
    }
}

pub struct Level {
    address: u64,
    row_pitch: u64,
    /// The third is the depth, or the number of layers.
    pub size: [i64; 3],
}

pub struct Image {
    pub shape: Shape,
    pub format: Format,
    pub swizzle: Swizzle,
    /// Those of the view.
    pub levels: Vec<Level>,
    slice_pitch: u64,
}

impl Image {
    /// `None` for the descriptor of zeros, which stands for no image.
    pub fn new(generation: Generation, words: &[u32; 8]) -> Checked<Option<Self>> {
        if *words == [0; 8] {
            return Ok(None);
        }
        let field = |high, low| field(words, high, low);
        let (code, last_of_resource, first_level, last_level) = match generation {
            Rdna2 => (field(60, 52), field(167, 164), field(111, 108), field(115, 112)),
            Rdna4 => (field(56, 49), field(48, 44), field(61, 57), field(115, 111)),
            _ => (field(59, 52), field(51, 48), field(111, 108), field(115, 112)),
        };
        // For each word, the bits that are read here. The others are reserved, or are for tiling,
        // compression, multisampling and partial residency.
        let known: [u32; 8] = match generation {
            Rdna2 => [!0, 0xdff0_00ff, 0x8fff_cfff, 0xfe0f_ffff, 0x1fff_3fff, 0xf0, 0, 0],
            Rdna4 => [!0, 0xffff_f0ff, 0x3fff_ffff, 0xfe0f_8fff, 0x1fff_ffff, 0, 0, 0],
            _ => [!0, 0xcfff_00ff, 0x0fff_cfff, 0xfe0f_ffff, 0x1fff_3fff, 0, 0, 0],
        };
        require(field(120, 116) == 0, "tiled images are not simulated")?;
        let is_plain = words.iter().zip(known).all(|(word, known)| word & !known == 0);
        require(is_plain, "an image descriptor sets a bit that is reserved or not simulated")?;
        require(generation != Rdna2 || field(95, 95) == 1, "an image's resource level is not 1")?;
        let shape = field(127, 124).checked_sub(8).and_then(Shape::new);
        require(shape.is_some(), "an image descriptor has a type that is not simulated")?;
        let shape = shape.unwrap_or(Shape::Line);
        let format = Format::new(generation, code)?;

        let (width, height) = (field(77, 62) + 1, field(93, 78) + 1);
        let levels = last_of_resource + 1;
        let layout =
            LinearLayout { generation, texel_bytes: format.bytes(), width, height, levels };
        // One field holds the last slice, or else the last texel of a row's pitch.
        let (extent, first_slice) = (field(143, 128) + 1, field(156, 144));
        let has_slices = shape.has_layers() || shape == Shape::Volume;
        let slices = if has_slices { extent } else { 1 };
        let pitch = (!has_slices && extent > width).then(|| u64::from(extent * format.bytes()));
        let is_whole_cubes = width == height && slices % 6 == 0 && first_slice % 6 == 0;
        let is_consistent = first_level <= last_level
            && last_level < levels
            && levels <= 17
            && first_slice < if shape.has_layers() { slices } else { 1 }
            && (slices <= 1 << 13 || generation == Rdna4 && shape == Shape::Volume)
            && (shape.axes() > 1 || height == 1)
            && (shape != Shape::Cube || is_whole_cubes);
        require(
            is_consistent,
            "an image descriptor's sizes, levels or slices do not fit together",
        )?;
        require(
            pitch.is_none_or(|pitch| levels == 1 && pitch % layout.pitch_alignment() == 0),
            "an image's pitch is misaligned, or is given for one with several levels",
        )?;

        let slice_pitch = layout.slice_pitch();
        let base = (u64::from(field(39, 32)) << 32 | u64::from(words[0])) << 8;
        let level = |level: u32| {
            let shrunk = |size: u32| (size >> level).max(1);
            let depth = if shape == Shape::Volume { shrunk(slices) } else { slices - first_slice };
            Level {
                address: base + layout.level_offset(level) + u64::from(first_slice) * slice_pitch,
                row_pitch: pitch.unwrap_or(layout.row_pitch(level)),
                size: [shrunk(width), shrunk(height), depth].map(i64::from),
            }
        };
        let levels = (first_level..=last_level).map(level).collect();
        let swizzle = Swizzle::new(words[3], format)?;
        Ok(Some(Self { shape, format, swizzle, levels, slice_pitch }))
    }

    /// The address of a texel, unless it lies outside its level.
    #[inline]
    pub fn address(&self, level: &Level, [x, y, z]: [i64; 3]) -> Option<u64> {
        let is_inside = [x, y, z].iter().zip(level.size).all(|(at, size)| (0..size).contains(at));
        is_inside.then(|| {
            let row = level.address + z as u64 * self.slice_pitch + y as u64 * level.row_pitch;
            row + x as u64 * u64::from(self.format.bytes())
        })
    }

    /// From the first texel of the view to just past the last.
    pub fn span(&self) -> std::ops::Range<u64> {
        let last = |level: &Level| self.address(level, level.size.map(|size| size - 1));
        let start = self.levels.iter().map(|level| level.address).min();
        let end = self.levels.iter().filter_map(last).max();
        start.unwrap_or(0)..end.unwrap_or(0) + u64::from(self.format.bytes())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Wrap,
    Mirror,
    Clamp,
    Border,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    /// Between slices: as within one. Between levels: the first level alone.
    None,
    Point,
    Linear,
}

pub struct Sampler {
    pub edges: [Edge; 3],
    pub unnormalised: bool,
    /// Picks the nearest texel from the exact coordinate, and not from one rounded to 8 bits.
    pub truncates: bool,
    pub seamless: bool,
    pub is_linear: bool,
    pub depth_filter: Filter,
    pub level_filter: Filter,
    pub anisotropy: u32,
    pub level_bias: f64,
    pub level_range: [f64; 2],
    /// Whether each channel of the border is one.
    pub border: [bool; 4],
}

impl Sampler {
    pub fn new(generation: Generation, words: &[u32; 4]) -> Checked<Self> {
        let field = |high, low| field(words, high, low);
        let (level_bits, limits) = match generation {
            Rdna4 => (0x03ff_ffff, [field(44, 32), field(57, 45)]),
            _ => (0x00ff_ffff, [field(43, 32), field(55, 44)]),
        };
        let known = [0x1800_8fff, level_bits, 0x0ff0_3fff, 0xc000_0000];
        let edges = [0, 3, 6].map(|low| match field(low + 2, low) {
            0 => Some(Edge::Wrap),
            1 => Some(Edge::Mirror),
            2 => Some(Edge::Clamp),
            6 => Some(Edge::Border),
            _ => None,
        });
        let filters = [Filter::None, Filter::Point, Filter::Linear];
        let [depth_filter, level_filter] =
            [88, 90].map(|low| filters.get(field(low + 1, low) as usize).copied());
        let is_plain = words.iter().zip(known).all(|(word, known)| word & !known == 0)
            && edges.iter().all(Option::is_some)
            && depth_filter.and(level_filter).is_some()
            && field(85, 84) == field(87, 86)
            && field(11, 9) <= 4;
        require(is_plain, "a sampler has a setting that is reserved or not simulated")?;
        let border = field(127, 126);
        require(border != 3, "ROCm sets up no table of border colours")?;
        Ok(Self {
            edges: edges.map(|edge| edge.unwrap_or(Edge::Clamp)),
            unnormalised: field(15, 15) == 1,
            truncates: field(27, 27) == 1,
            seamless: field(28, 28) == 0,
            is_linear: field(84, 84) == 1,
            depth_filter: depth_filter.unwrap_or(Filter::None),
            level_filter: level_filter.unwrap_or(Filter::None),
            anisotropy: 1 << (field(11, 9) * field(85, 85)),
            level_bias: f64::from((field(77, 64) << 18) as i32 >> 18) / 256.0,
            level_range: limits.map(|limit| f64::from(limit) / 256.0),
            border: [border == 2, border == 2, border == 2, border != 0],
        })
    }
}
