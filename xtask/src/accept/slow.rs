//! The cases that run only under `--slow`, so that the rest end within 90 minutes on two cores.

/// A `*` at the end stands for any text.
const SLOW: &str = "
    differential/*
    driver/threads
    fuzz/*
    ggml/attention ggml/others ggml/products
    llama/perplexity-*
    mumax3/problem4-*
    packaging/*
    ptx/blender ptx/conformance ptx/generated ptx/llama.cpp ptx/numba ptx/other-llvm ptx/samples
    pytorch/distilgpt2 pytorch/operators-* pytorch/train-* pytorch/whisper-tiny
    samples/BlackScholes* samples/HSOpticalFlow samples/MonteCarloMultiGPU samples/alignedTypes
    samples/binomialOptions* samples/conjugateGradientMultiDeviceCG samples/convolutionFFT2D
    samples/interval samples/scan samples/segmentationTreeThrust samples/simpleStreams
    samples/sortingNetworks samples/simplePitchLinearTexture samples/convolutionTexture
    sim/decoder sim/rocblas-* sim/rocfft-gfx1100 sim/rocprim-* sim/rocrand-*
    static_linking/*";

pub fn is_slow(case: &str) -> bool {
    let fits = |name: &str| name.strip_suffix('*').map_or(case == name, |it| case.starts_with(it));
    SLOW.split_whitespace().any(fits)
}
