//! The C entry points of generators.

use std::sync::Arc;

use cuda_math_sys::curand::*;
use zluda_common::{Argument, Out, entry};
use zluda_math::{Context, Error, Result, ensure, valid};

use crate::distribution::Distribution;
use crate::generator::{GENERATORS, Generator};
use crate::generator_type::GeneratorType;
use crate::tables::DIMENSIONS;

/// A generator that has not been destroyed.
struct Live(Arc<Generator>);

impl Argument<curandGenerator_t, Error> for Live {
    unsafe fn from_c(raw: curandGenerator_t) -> Result<Self> {
        GENERATORS.get(raw).map(Self).ok_or(Error::InvalidHandle)
    }
}

#[entry(curandGetVersion)]
fn version(out: Out<i32>) -> Result {
    out.write(CURAND_VERSION as i32)
}

#[entry(curandGetProperty)]
fn property(property: libraryPropertyType, out: Out<i32>) -> Result {
    out.write(zluda_math::version_part(
        property,
        [CURAND_VER_MAJOR, CURAND_VER_MINOR, CURAND_VER_PATCH],
    )?)
}

#[entry(curandCreateGenerator)]
fn create(out: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    register(out, Generator::new(GeneratorType::from_c(kind)?, Some(Context::current()?))?)
}

#[entry(curandCreateGeneratorHost)]
fn create_on_host(out: Out<curandGenerator_t>, kind: curandRngType_t) -> Result {
    register(out, Generator::new(GeneratorType::from_c(kind)?, None)?)
}

fn register(out: Out<curandGenerator_t>, generator: Generator) -> Result {
    let (handle, _) = GENERATORS.insert(|_| generator).ok_or(Error::OutOfMemory)?;
    out.write(handle.pointer())
}

#[entry(curandDestroyGenerator)]
fn destroy(generator: curandGenerator_t) -> Result {
    GENERATORS.remove(generator).map(drop).ok_or(Error::InvalidHandle)
}

#[entry(curandSetStream)]
fn set_stream(Live(generator): Live, stream: cudaStream_t) -> Result {
    generator.set_stream(stream.into());
    Ok(())
}

#[entry(curandSetPseudoRandomGeneratorSeed)]
fn set_seed(Live(generator): Live, seed: u64) -> Result {
    ensure(!generator.kind.is_quasi(), Error::InvalidType)?;
    if seed != generator.settings().seed {
        generator.change(|settings| settings.seed = seed);
    }
    Ok(())
}

#[entry(curandSetGeneratorOffset)]
fn set_offset(Live(generator): Live, offset: u64) -> Result {
    ensure(generator.kind.has_offset(), Error::InvalidType)?;
    generator.change(|settings| settings.offset = offset);
    Ok(())
}

#[entry(curandSetGeneratorOrdering)]
fn set_ordering(Live(generator): Live, ordering: curandOrdering_t) -> Result {
    let ordering = generator.kind.ordering(ordering, generator.is_on_host())?;
    if ordering != generator.settings().ordering {
        generator.change(|settings| settings.ordering = ordering);
    }
    Ok(())
}

#[entry(curandSetQuasiRandomGeneratorDimensions)]
fn set_dimensions(Live(generator): Live, dimensions: u32) -> Result {
    ensure(generator.kind.is_quasi(), Error::InvalidType)?;
    valid((1..=DIMENSIONS as u32).contains(&dimensions))?;
    generator.change(|settings| settings.dimensions = dimensions);
    Ok(())
}

#[entry(curandGenerateSeeds)]
fn generate_seeds(Live(generator): Live) -> Result {
    generator.prepare()
}

#[entry(curandGenerate)]
unsafe fn bits_32(Live(generator): Live, to: *mut u32, count: usize) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::Bits32, to.cast(), count) }
}

#[entry(curandGenerateLongLong)]
unsafe fn bits_64(Live(generator): Live, to: *mut u64, count: usize) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::Bits64, to.cast(), count) }
}

#[entry(curandGenerateUniform)]
unsafe fn uniform_32(Live(generator): Live, to: *mut f32, count: usize) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::Uniform32, to.cast(), count) }
}

#[entry(curandGenerateUniformDouble)]
unsafe fn uniform_64(Live(generator): Live, to: *mut f64, count: usize) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::Uniform64, to.cast(), count) }
}

#[entry(curandGenerateNormal)]
unsafe fn normal_32(
    Live(generator): Live,
    to: *mut f32,
    count: usize,
    mean: f32,
    deviation: f32,
) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::Normal32(mean, deviation), to.cast(), count) }
}

#[entry(curandGenerateNormalDouble)]
unsafe fn normal_64(
    Live(generator): Live,
    to: *mut f64,
    count: usize,
    mean: f64,
    deviation: f64,
) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::Normal64(mean, deviation), to.cast(), count) }
}

#[entry(curandGenerateLogNormal)]
unsafe fn log_normal_32(
    Live(generator): Live,
    to: *mut f32,
    count: usize,
    mean: f32,
    deviation: f32,
) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::LogNormal32(mean, deviation), to.cast(), count) }
}

#[entry(curandGenerateLogNormalDouble)]
unsafe fn log_normal_64(
    Live(generator): Live,
    to: *mut f64,
    count: usize,
    mean: f64,
    deviation: f64,
) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::LogNormal64(mean, deviation), to.cast(), count) }
}

#[entry(curandGeneratePoisson)]
unsafe fn poisson(Live(generator): Live, to: *mut u32, count: usize, lambda: f64) -> Result {
    // SAFETY: the program vouches for its memory.
    unsafe { generator.generate(Distribution::Poisson(lambda), to.cast(), count) }
}

#[entry(curandGeneratePoissonMethod)]
unsafe fn poisson_by(
    generator: Live,
    to: *mut u32,
    count: usize,
    lambda: f64,
    method: curandMethod_t,
) -> Result {
    valid(method == CURAND_CHOOSE_BEST)?;
    // SAFETY: the program vouches for its memory.
    unsafe { poisson(generator, to, count, lambda) }
}
