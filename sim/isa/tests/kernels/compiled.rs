//! LLVM's code for plain arithmetic and memory access, on every generation, against the host.

use crate::harness::{Module, Setup};
use crate::llvm::{PROCESSORS, Random};

/// Each work-item owns three operands and a result.
type Record = [u64; 4];

struct Case {
    /// The IR type of the operands `%a`, `%b` and `%c`.
    operand: &'static str,
    /// The IR type of the result `%r`.
    result: &'static str,
    body: &'static str,
    expected: fn(u64, u64, u64) -> u64,
}

const fn case(
    operand: &'static str,
    result: &'static str,
    body: &'static str,
    expected: fn(u64, u64, u64) -> u64,
) -> Case {
    Case { operand, result, body, expected }
}

fn f(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn d(bits: u64) -> f64 {
    f64::from_bits(bits)
}

fn single(value: f32) -> u64 {
    value.to_bits().into()
}

fn h(bits: u64) -> f64 {
    let (field, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f64);
    let magnitude = match field {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(field - 25),
    };
    if bits & 0x8000 == 0 { magnitude } else { -magnitude }
}

/// The nearest half, found by search.
fn half(value: f64) -> u64 {
    let size = |bits: u64| if bits == 0x7c00 { 65536.0 } else { h(bits) };
    let below = (0..15).rev().fold(0, |bits, bit| match bits | 1 << bit {
        larger if larger < 0x7c00 && size(larger) <= value.abs() => larger,
        _ => bits,
    });
    let middle = (size(below) + size(below + 1)) / 2.0;
    let up = value.abs() > middle || value.abs() == middle && below % 2 == 1;
    if value.is_nan() {
        0x7e00
    } else {
        (below + u64::from(up)) | u64::from(value.is_sign_negative()) << 15
    }
}

fn pairwise(a: u64, b: u64, operation: fn(u16, u16) -> u16) -> u64 {
    u64::from(operation(a as u16, b as u16))
        | u64::from(operation((a >> 16) as u16, (b >> 16) as u16)) << 16
}

#[rustfmt::skip]
const CASES: &[Case] = &[
    case("float", "float", "%r = fdiv float %a, %b", |a, b, _| single(f(a) / f(b))),
    case("double", "double", "%r = fdiv double %a, %b", |a, b, _| (d(a) / d(b)).to_bits()),
    case("half", "half", "%r = fdiv half %a, %b", |a, b, _| half(h(a) / h(b))),
    case("float", "float", "%r = call float @llvm.sqrt(float %a)", |a, _, _| single(f(a).sqrt())),
    case("double", "double", "%r = call double @llvm.sqrt(double %a)", |a, _, _| d(a).sqrt().to_bits()),
    case("float", "float", "%n = fneg float %a\n%m = call float @llvm.fabs(float %c)\n%r = call float @llvm.fma(float %n, float %b, float %m)", |a, b, c| single((-f(a)).mul_add(f(b), f(c).abs()))),
    case("double", "double", "%n = fneg double %c\n%r = call double @llvm.fma(double %a, double %b, double %n)", |a, b, c| d(a).mul_add(d(b), -d(c)).to_bits()),
    case("half", "half", "%r = call half @llvm.fma(half %a, half %b, half %c)", |a, b, c| half(h(a).mul_add(h(b), h(c)))),
    case("half", "half", "%p = fmul half %a, %b\n%r = fsub half %p, 1.0", |a, b, _| half(h(half(h(a) * h(b))) - 1.0)),
    case("half", "float", "%x = fpext half %a to float\n%y = fpext half %b to float\n%r = call float @llvm.fma(float %x, float %y, float 2.0)", |a, b, _| single((h(a) * h(b) + 2.0) as f32)),
    case("<2 x half>", "half", "%s = fadd <2 x half> %a, %b\n%r = extractelement <2 x half> %s, i32 1", |a, b, _| half(h(a >> 16) + h(b >> 16))),
    case("float", "float", "%r = call float @llvm.maximumnum(float %a, float %b)", |a, b, _| single(if f(a).is_nan() || !f(b).is_nan() && f(a).total_cmp(&f(b)).is_lt() { f(b) } else { f(a) })),
    case("double", "double", "%r = call double @llvm.minimum(double %a, double %b)", |a, b, _| if d(a).is_nan() || !d(b).is_nan() && d(a).total_cmp(&d(b)).is_lt() { a } else { b }),
    case("float", "float", "%r = call float @llvm.round(float %a)", |a, _, _| single(f(a).round())),
    case("double", "double", "%r = call double @llvm.floor(double %a)", |a, _, _| d(a).floor().to_bits()),
    case("double", "double", "%r = frem double %a, 3.0", |a, _, _| (d(a) % 3.0).to_bits()),
    case("double", "double", "%i = bitcast double %b to i64\n%e = trunc i64 %i to i12\n%x = sext i12 %e to i32\n%r = call double @llvm.ldexp(double %a, i32 %x)", |a, b, _| scale(d(a), (b as i32) << 20 >> 20).to_bits()),
    case("float", "half", "%r = fptrunc float %a to half", |a, _, _| half(f(a).into())),
    case("double", "half", "%r = fptrunc double %a to half", |a, _, _| half(d(a))),
    case("double", "float", "%r = fptrunc double %a to float", |a, _, _| single(d(a) as f32)),
    case("float", "i32", "%r = call i32 @llvm.fptosi.sat(float %a)", |a, _, _| f(a) as i32 as u64),
    case("double", "i64", "%r = call i64 @llvm.fptoui.sat(double %a)", |a, _, _| d(a) as u64),
    case("i64", "float", "%r = sitofp i64 %a to float", |a, _, _| single(a as i64 as f32)),
    case("i64", "double", "%r = uitofp i64 %a to double", |a, _, _| (a as f64).to_bits()),
    case("float", "i32", "%p = fcmp ult float %a, %b\n%q = call i1 @llvm.is.fpclass(float %c, i32 150)\n%x = xor i1 %p, %q\n%r = zext i1 %x to i32", |a, b, c| u64::from(f(a).ge(&f(b)) == (f(c).is_subnormal() || f(c) == f32::NEG_INFINITY || f(c).is_nan() && c >> 22 & 1 == 1))),
    case("i32", "i32", "%n = or i32 %b, 1\n%r = udiv i32 %a, %n", |a, b, _| (a as u32 / (b as u32 | 1)).into()),
    case("i16", "i16", "%n = or i16 %b, 1\n%r = urem i16 %a, %n", |a, b, _| (a as u16 % (b as u16 | 1)).into()),
    case("i64", "i64", "%m = and i64 %b, -2\n%n = call i64 @llvm.umax(i64 %m, i64 2)\n%r = sdiv i64 %a, %n", |a, b, _| (a as i64 / (b & !1).max(2) as i64) as u64),
    case("i64", "i64", "%p = mul i64 %a, %b\n%r = sub i64 %p, %c", |a, b, c| a.wrapping_mul(b).wrapping_sub(c)),
    case("i64", "i64", "%x = sext i64 %a to i128\n%y = sext i64 %b to i128\n%p = mul i128 %x, %y\n%s = lshr i128 %p, 64\n%r = trunc i128 %s to i64", |a, b, _| ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64),
    case("i64", "i64", "%r = call i64 @llvm.fshl(i64 %a, i64 %b, i64 %c)", |a, b, c| ((u128::from(a) << 64 | u128::from(b)) << (c % 64) >> 64) as u64),
    case("i32", "i32", "%r = call i32 @llvm.fshr(i32 %a, i32 %b, i32 %c)", |a, b, c| (a << 32 | b & 0xffff_ffff) >> (c % 32)),
    case("i64", "i64", "%x = call i64 @llvm.ctlz(i64 %a, i1 0)\n%y = call i64 @llvm.cttz(i64 %b, i1 0)\n%z = call i64 @llvm.ctpop(i64 %c)\n%s = mul i64 %x, %y\n%r = add i64 %s, %z", |a, b, c| (a.leading_zeros() * b.trailing_zeros() + c.count_ones()).into()),
    case("i64", "i64", "%x = call i64 @llvm.bswap(i64 %a)\n%y = call i64 @llvm.bitreverse(i64 %b)\n%r = xor i64 %x, %y", |a, b, _| a.swap_bytes() ^ b.reverse_bits()),
    case("i32", "i32", "%x = call i32 @llvm.sadd.sat(i32 %a, i32 %b)\n%r = call i32 @llvm.usub.sat(i32 %x, i32 %c)", |a, b, c| ((a as i32).saturating_add(b as i32) as u32).saturating_sub(c as u32).into()),
    case("i32", "i32", "%x = call i32 @llvm.smin(i32 %a, i32 %b)\n%r = call i32 @llvm.smax(i32 %x, i32 %c)", |a, b, c| (a as i32).min(b as i32).max(c as i32) as u64),
    case("i8", "i8", "%x = ashr i8 %a, 3\n%y = mul i8 %x, %b\n%r = call i8 @llvm.umax(i8 %y, i8 %c)", |a, b, c| ((a as i8 >> 3) as u8).wrapping_mul(b as u8).max(c as u8).into()),
    case("<2 x i16>", "<2 x i16>", "%s = shufflevector <2 x i16> %a, <2 x i16> poison, <2 x i32> <i32 1, i32 0>\n%r = call <2 x i16> @llvm.ssub.sat(<2 x i16> %s, <2 x i16> %b)", |a, b, _| pairwise((a as u32).rotate_left(16).into(), b, |a, b| (a as i16).saturating_sub(b as i16) as u16)),
    case("<4 x i8>", "<4 x i8>", "%r = add <4 x i8> %a, %b", |a, b, _| (0..4).map(|i| (((a >> (8 * i) & 255) + (b >> (8 * i) & 255)) % 256) << (8 * i)).sum()),
    case("i64", "i8", "%v = bitcast i64 %a to <8 x i8>\n%i = and i64 %b, 7\n%r = extractelement <8 x i8> %v, i64 %i", |a, b, _| a >> (b % 8 * 8)),
    // Private memory, at a varying and misaligned index, and through a flat pointer in a callee.
    case("i64", "i32", "%m = alloca [2 x i64], addrspace(5)\nstore volatile i64 %a, ptr addrspace(5) %m\n%n = getelementptr i64, ptr addrspace(5) %m, i32 1\nstore volatile i64 %b, ptr addrspace(5) %n\n%i = and i64 %c, 7\n%p = getelementptr i8, ptr addrspace(5) %m, i64 %i\n%r = load volatile i32, ptr addrspace(5) %p, align 1", |a, b, c| ((u128::from(b) << 64 | u128::from(a)) >> (c % 8 * 8)) as u64),
    case("i64", "i64", "%m = alloca i64, addrspace(5)\nstore i64 %a, ptr addrspace(5) %m\n%p = addrspacecast ptr addrspace(5) %m to ptr\n%n = and i64 %b, 7\n%r = call i64 @sum(ptr %p, i64 %n)", |a, b, _| (0..=b % 8).fold(0, |sum: u64, n| sum.wrapping_add(a.wrapping_add(n)))),
];

/// `value * 2^power` with one rounding, which is that of the last step.
fn scale(value: f64, power: i32) -> f64 {
    let normal = |x: f64| x.is_finite() && x.abs() >= f64::MIN_POSITIVE;
    let (mut value, mut power) = (value, power);
    while power != 0 && (power > 0 && value.is_finite() || normal(value * 0.5)) {
        value *= 2f64.powi(power.signum());
        power -= power.signum();
    }
    value * 2f64.powi(power.clamp(-100, 0))
}

const PRELUDE: &str = "
define internal i64 @sum(ptr %p, i64 %n) noinline {
  %m = alloca i64, addrspace(5)
  %v = load volatile i64, ptr %p
  %done = icmp eq i64 %n, 0
  br i1 %done, label %last, label %more
more:
  %w = add i64 %v, 1
  store i64 %w, ptr addrspace(5) %m
  %q = addrspacecast ptr addrspace(5) %m to ptr
  %k = sub i64 %n, 1
  %rest = call i64 @sum(ptr %q, i64 %k)
  %s = add i64 %rest, %v
  ret i64 %s
last:
  ret i64 %v
}
";

/// With `uniform`, each work-group has one record, so that LLVM uses the scalar unit.
fn kernel(name: &str, case: &Case, uniform: bool) -> String {
    let Case { operand, result, body, .. } = case;
    let index = if uniform { "add i32 %group, 0" } else { "add i32 %first, %item" };
    let field = |name, index| {
        format!(
            "%p{name} = getelementptr [4 x i64], ptr addrspace(1) %memory, i32 %index, i32 {index}\n"
        )
    };
    let load = |name, index| {
        format!(
            "{}%{name} = load {operand}, ptr addrspace(1) %p{name}, align 8\n",
            field(name, index)
        )
    };
    format!(
        "define amdgpu_kernel void @{name}(ptr addrspace(1) noalias %memory) {{
        %item = call i32 @llvm.amdgcn.workitem.id.x()
        %group = call i32 @llvm.amdgcn.workgroup.id.x()
        %first = mul i32 %group, 128
        %index = {index}
        {}{}{}{}{body}
        store {result} %r, ptr addrspace(1) %pr, align 8
        ret void
        }}\n",
        load("a", 0),
        load("b", 1),
        load("c", 2),
        field("r", 3),
    )
}

fn bits_of(type_name: &str) -> u32 {
    match type_name {
        "i8" => 8,
        "i16" | "half" => 16,
        "i64" | "double" => 64,
        _ => 32,
    }
}

/// Random bits that often have extreme exponents, and fractions with long runs.
fn operand(random: &mut Random, type_name: &str) -> u64 {
    let width = bits_of(type_name);
    let fraction_bits = match width {
        64 => 52,
        32 => 23,
        _ => width * 5 / 8,
    };
    let (choice, bits) = (random.next(), random.next());
    let exponents = 1 << (width - 1 - fraction_bits);
    let exponent = match choice % 8 {
        0 => 0,
        1 => exponents - 1 - choice / 64 % 4,
        2 | 3 => exponents / 2 - 2 + choice / 64 % 4,
        _ => choice / 64 % exponents,
    };
    let fraction = match choice / 8 % 8 {
        0 => 0,
        1 => u64::MAX,
        2 => bits >> (choice >> 58),
        _ => bits,
    };
    bits >> 63 << (width - 1) | exponent << fraction_bits | fraction & ((1 << fraction_bits) - 1)
}

fn canonical(bits: u64, type_name: &str) -> u64 {
    let is_nan = match type_name {
        "half" => h(bits).is_nan(),
        "float" => f(bits).is_nan(),
        "double" => d(bits).is_nan(),
        _ => false,
    };
    (if is_nan { u64::MAX } else { bits }) & u64::MAX >> (64 - bits_of(type_name))
}

fn arithmetic_matches_the_host(processor: &str, wave64: bool) {
    let kernels = CASES.iter().enumerate().map(|(index, case)| {
        kernel(&format!("vector{index}"), case, false)
            + &kernel(&format!("scalar{index}"), case, true)
    });
    let module = Module::compile(processor, wave64, &(kernels.collect::<String>() + PRELUDE));
    let mut failures = Vec::new();
    for (index, case) in CASES.iter().enumerate() {
        let mut random = Random(index as u64);
        let items =
            if case.body.contains("fdiv") || case.body.contains("sqrt") { 20_005 } else { 1005 };
        let records: Vec<Record> =
            (0..items).map(|_| [0; 4].map(|_| operand(&mut random, case.operand))).collect();
        for (name, setup) in [("vector", Setup::new(items, 128)), ("scalar", Setup::new(300, 1))] {
            for setup in (Setup { stack: 1024, ..setup }).both_ways() {
                let mut memory = records[..setup.grid[0] as usize].to_vec();
                if let Err(fault) = module.run(&format!("{name}{index}"), setup, &mut memory) {
                    failures.push(format!("{name} {:?}: {fault}", case.body));
                    break;
                }
                let expected =
                    |[a, b, c, _]: Record| canonical((case.expected)(a, b, c), case.result);
                if let Some(&wrong) = memory
                    .iter()
                    .find(|record| canonical(record[3], case.result) != expected(**record))
                {
                    failures.push(format!(
                        "{name} {:?}: {wrong:x?}, not {:x}",
                        case.body,
                        expected(wrong)
                    ));
                    break;
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn rdna2_arithmetic() {
    arithmetic_matches_the_host("gfx1030", false);
}

#[test]
fn rdna3_arithmetic() {
    arithmetic_matches_the_host("gfx1100", false);
}

#[test]
fn rdna35_wave64_arithmetic() {
    arithmetic_matches_the_host("gfx1150", true);
}

#[test]
fn rdna4_arithmetic() {
    arithmetic_matches_the_host("gfx1201", false);
}

const COOPERATION: &str = r#"
@tile = internal addrspace(3) global [256 x i32] poison

; Reverses each work-group's numbers through LDS, after its last wave has left.
define amdgpu_kernel void @reverse(ptr addrspace(1) %memory) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %stays = icmp ult i32 %item, 128
  br i1 %stays, label %work, label %done
work:
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %p = getelementptr [128 x i32], ptr addrspace(1) %memory, i32 %group, i32 %item
  %value = load i32, ptr addrspace(1) %p
  %mine = getelementptr i32, ptr addrspace(3) @tile, i32 %item
  store i32 %value, ptr addrspace(3) %mine
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other = sub i32 127, %item
  %theirs = getelementptr i32, ptr addrspace(3) @tile, i32 %other
  %flat = addrspacecast ptr addrspace(3) %theirs to ptr
  %result = load volatile i32, ptr %flat
  store i32 %result, ptr addrspace(1) %p
  br label %done
done:
  ret void
}

define amdgpu_kernel void @atomics(ptr addrspace(1) %memory) {
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %wide = zext i32 %item to i64
  %p1 = getelementptr i64, ptr addrspace(1) %memory, i32 1
  %p2 = getelementptr i64, ptr addrspace(1) %memory, i32 2
  %p3 = getelementptr i64, ptr addrspace(1) %memory, i32 3
  %a = atomicrmw add ptr addrspace(1) %memory, i64 %wide monotonic
  %b = atomicrmw fadd ptr addrspace(1) %p1, double 1.0 monotonic
  %c = atomicrmw uinc_wrap ptr addrspace(1) %p2, i32 999 syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  %d = atomicrmw max ptr addrspace(1) %p3, i32 %item syncscope("agent") monotonic, !amdgpu.no.remote.memory !0
  ret void
}

; Every work-item waits until all have arrived.
define amdgpu_kernel void @meet(ptr addrspace(1) %memory) {
  %p = getelementptr i32, ptr addrspace(1) %memory, i32 1
  %all = load i32, ptr addrspace(1) %p
  %a = atomicrmw add ptr addrspace(1) %memory, i32 1 seq_cst
  br label %spin
spin:
  %arrived = load atomic i32, ptr addrspace(1) %memory acquire, align 4
  %complete = icmp eq i32 %arrived, %all
  br i1 %complete, label %done, label %spin
done:
  ret void
}

; Counts each work-item in the cell of its place in a grid of 16 by 16 by 16.
define amdgpu_kernel void @places(ptr addrspace(1) %memory) {
  %ix = call i32 @llvm.amdgcn.workitem.id.x()
  %iy = call i32 @llvm.amdgcn.workitem.id.y()
  %iz = call i32 @llvm.amdgcn.workitem.id.z()
  %gx = call i32 @llvm.amdgcn.workgroup.id.x()
  %gy = call i32 @llvm.amdgcn.workgroup.id.y()
  %gz = call i32 @llvm.amdgcn.workgroup.id.z()
  %p = getelementptr [4 x [4 x [4 x [4 x [4 x i32]]]]], ptr addrspace(1) %memory, i32 %gz, i32 %iz, i32 %gy, i32 %iy, i32 %gx, i32 %ix
  %a = atomicrmw add ptr addrspace(1) %p, i32 1 monotonic
  ret void
}
!0 = !{}
"#;

#[test]
fn waves_and_work_groups_cooperate() {
    for (processor, wave64) in PROCESSORS.into_iter().flat_map(|name| [(name, false), (name, true)])
    {
        let module = Module::compile(processor, wave64, COOPERATION);
        let ways = |setup| (Setup { threads: 3, ..setup }).both_ways();
        for setup in ways(Setup::new(192 * 5, 192)) {
            let mut memory: Vec<u32> = (0..128 * 5).collect();
            module.run("reverse", setup, &mut memory).unwrap();
            assert!(
                memory.iter().copied().eq((0..128 * 5).map(|index| index ^ 127)),
                "{processor}"
            );
        }
        for setup in ways(Setup::new(6400, 64)) {
            let mut memory = [0u64; 4];
            module.run("atomics", setup, &mut memory).unwrap();
            assert_eq!(memory, [100 * 63 * 32, 6400f64.to_bits(), 400, 63], "{processor}");
        }
        // Four compute units hold 128 waves.
        for setup in ways(Setup::new(4096, 128)).into_iter().chain([Setup::new(4096, 128)]) {
            let mut memory = [0u32, 4096];
            module.run("meet", setup, &mut memory).unwrap();
            assert_eq!(memory[0], 4096);
        }
        for setup in ways(Setup { grid: [13, 6, 11], group: [4; 3], ..Setup::new(1, 1) }) {
            let mut memory = [0u32; 4096];
            module.run("places", setup, &mut memory).unwrap();
            let inside =
                |cell: usize| u32::from(cell % 16 < 13 && cell / 16 % 16 < 6 && cell / 256 < 11);
            assert!(memory.iter().copied().eq((0..4096).map(inside)), "{processor}");
        }
    }
}
