//! A whole CUDA program that runs the round in which a kernel fails.

use zluda_campaign::source::indent;

use crate::interface::{Interface, LANES, Source, unread_table};
use crate::kernel::Kernel;
use crate::producer::nvcc_preamble;
use crate::subject::Failure;
use crate::types::Type;

const LOAD_PTX: &str = "\
cudaLibrary_t ptx;
if (argc > 1 && cudaLibraryLoadFromFile(&ptx, argv[1], 0, 0, 0, 0, 0, 0)) return 2;
if (argc > 1 && cudaLibraryGetKernel((cudaKernel_t *)&kernel, ptx, \"k0\")) return 2;
";

/// It exits with 0 if the result is right. If it `takes_ptx`, its argument can name a file with
/// another compiler's build of the kernel.
pub fn program(kernel: &Kernel, failure: &Failure, takes_ptx: bool) -> String {
    let (interface, code) = (kernel.interface(), kernel.device_source("k0"));
    let (layout, preamble) = (interface.layout(), nvcc_preamble(&code));
    let (input_size, output_size) = (layout.input_size, layout.output_size);
    let (inputs, arguments) = inputs(&interface, failure);
    let load_ptx = if takes_ptx { LOAD_PTX } else { "" };
    let check = check(&interface, failure).unwrap_or_default();
    indent(&format!(
        "#include <cstdio>
        #include <vector>
        {preamble}
        {code}
        template <class T> void fill(char *slot, std::vector<T> values) {{
          for (int lane = 0; lane < {LANES}; lane++) ((T *)slot)[lane] = values[lane % values.size()];
        }}
        int main(int argc, char **argv) {{
          char *in, *out;
          if (cudaMallocManaged(&in, {input_size}) || cudaMallocManaged(&out, {output_size})) return 2;
          {inputs}void *kernel = (void *)k0, *arguments[] = {{{arguments}}};
          {load_ptx}if (cudaLaunchKernel(kernel, 1, {LANES}, arguments) || cudaDeviceSynchronize()) return 1;
          {check}}}"
    ))
}

/// The statements that set the operands, and the list of pointers to the kernel's arguments.
fn inputs(interface: &Interface, failure: &Failure) -> (String, String) {
    let (mut statements, mut arguments) = (String::new(), "&in, &out".to_owned());
    for (case, slots) in interface.cases.iter().zip(interface.layout().cases) {
        let operands = case.operands.iter().zip(slots.operands);
        for ((operand, slot), mut values) in operands.zip(case.inputs(failure.round)) {
            let mut address = format!("in + {slot}");
            if failure.unread.contains(&slot) {
                address = format!("(char *){:#x}", unread_table(failure.round));
            } else {
                if values.iter().all(|value| *value == values[0]) {
                    values.truncate(1);
                }
                let (bits, name) = (Type::unsigned(operand.ty.bits()), &operand.name);
                let values: Vec<_> = values.iter().map(|value| bits.literal(*value)).collect();
                statements +=
                    &format!("fill<{bits}>({address}, {{{}}}); // {name}\n", values.join(", "));
            }
            match operand.source {
                Source::Lane | Source::Load(_) => {}
                Source::Parameter => arguments += &format!(", {address}"),
                Source::Table => {
                    statements += &format!("char *table_{slot} = {address};\n");
                    arguments += &format!(", &table_{slot}");
                }
            }
        }
    }
    (statements, arguments)
}

/// The statements that print the result and compare it, unless it is open.
fn check(interface: &Interface, failure: &Failure) -> Option<String> {
    let (expected, ty) = (failure.expected?, interface.cases[failure.case].result);
    let (bits, slot) = (Type::unsigned(ty.bits()), interface.layout().cases[failure.case].result);
    let (format, halves) = match ty.bits() {
        128 => ("%#llx%016llx", "(u64)(got >> 64), (u64)got"),
        _ => ("%#llx", "(u64)got"),
    };
    let is_wrong = match ty {
        Type::Float(format) if ty.is_nan(expected) => {
            format!("({bits})(got << 1) >> 1 <= {:#x}", format.encode(f64::INFINITY))
        }
        _ => format!("got != {}", bits.literal(expected)),
    };
    let (lane, expected) = (failure.lane, ty.describe(expected));
    Some(format!(
        "{bits} got = (({bits} *)(out + {slot}))[{lane}];
        printf(\"expected {expected}, got {format}\\n\", {halves});
        return {is_wrong};\n"
    ))
}
