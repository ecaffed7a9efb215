//! One program of a campaign, ready to compile and to check.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use zluda_campaign::source::indent;

use crate::grid::Grid;
use crate::{cuda, generate, model};

/// What recursion needs with `nvcc -G`.
pub const STACK_BYTES: usize = 4096;

pub struct Case {
    pub number: usize,
    pub kernel: String,
    pub launch: Launch,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    pub grid: Grid,
    pub parameter: u32,
    pub input: Vec<u32>,
    pub global_bytes: usize,
    pub expected: Vec<u32>,
}

impl Case {
    /// No two cases of a module may have the same `tag`.
    pub fn new(seed: u64, number: usize, tag: usize) -> Self {
        let seed = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number as u64).u64(..);
        let (program, name) = (generate::program(Rng::with_seed(seed)), format!("k{number}"));
        let solution = model::solve(&program);
        let kernel = cuda::kernel(&name, tag, &program, &solution);
        let launch = Launch {
            name,
            grid: program.grid,
            parameter: program.parameter,
            input: solution.input,
            global_bytes: program.sizes.global_bytes as usize,
            expected: solution.output,
        };
        Self { number, kernel, launch }
    }

    /// A whole CUDA program, which exits with 0 if the kernel's output is right.
    pub fn standalone(&self) -> String {
        let Launch { name, grid, parameter, input, global_bytes, expected } = &self.launch;
        let (Grid { block: [x, y, z], blocks }, words) = (grid, expected.len());
        let [input, expected] = [input, expected].map(|words| {
            let row = |row: &[u32]| {
                row.iter().map(|word| format!("{word:#x}, ")).collect::<String>() + "\n"
            };
            words.chunks(12).map(row).collect::<String>()
        });
        let main = indent(&format!(
            "
            #include <cstdio>
            int main() {{
            static u32 output[{words}];
            static const u32 input[] = {{
            {input}}}, expected[] = {{
            {expected}}};
            u32 *out, *in;
            char *global;
            if (cudaMalloc(&out, sizeof output) || cudaMalloc(&in, sizeof input) || cudaMalloc(&global, {global_bytes})) return 2;
            cudaMemset(out, 0, sizeof output);
            cudaMemset(global, 0, {global_bytes});
            cudaMemcpy(in, input, sizeof input, cudaMemcpyHostToDevice);
            cudaDeviceSetLimit(cudaLimitStackSize, {STACK_BYTES});
            {name}<<<{blocks}, dim3({x}, {y}, {z})>>>(out, in, global, {parameter});
            cudaError_t error = cudaMemcpy(output, out, sizeof output, cudaMemcpyDeviceToHost);
            int wrong = 0;
            for (int i = 0; i < {words} && !error; i++) {{
            if (output[i] != expected[i]) wrong++, printf(\"out[%d]: expected %#x, got %#x\\n\", i, expected[i], output[i]);
            }}
            printf(\"%d of {words} words are wrong (%s)\\n\", wrong, cudaGetErrorName(error));
            return wrong || error;
            }}"
        ));
        cuda::module(&self.kernel) + &main
    }
}
