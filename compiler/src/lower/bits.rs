//! Shifts, bit fields and byte permutations. Amounts and positions are 32-bit values.

use ptx::ir::PermuteMode;

use crate::llvm::Value;

pub fn shift_left<'a>(a: Value<'a>, amount: Value<'a>) -> Value<'a> {
    (a << amount.to_unsigned(a.width())).or_when(amount.at_least(a.width()), 0)
}

pub fn shift_right<'a>(a: Value<'a>, amount: Value<'a>, signed: bool) -> Value<'a> {
    let width = a.width();
    if signed {
        a.signed_shr(amount.min(width - 1, false).to_unsigned(width))
    } else {
        (a >> amount.to_unsigned(width)).or_when(amount.at_least(width), 0)
    }
}

/// `count` ones at the bottom of a value of `width` bits.
fn low_ones(count: Value<'_>, width: u32) -> Value<'_> {
    !shift_left(count.ir().int(width).constant(u64::MAX), count)
}

pub fn leading_zeros(a: Value<'_>) -> Value<'_> {
    a.apply("llvm.ctlz", &[a.ir().bool(false)]).to_unsigned(32)
}

pub fn trailing_zeros(a: Value<'_>) -> Value<'_> {
    a.apply("llvm.cttz", &[a.ir().bool(false)]).to_unsigned(32)
}

/// `bfind`
pub fn find(a: Value<'_>, signed: bool, shift_amount: bool) -> Value<'_> {
    let top = a.width() - 1;
    let a = if signed { a ^ a.signed_shr(top) } else { a };
    let zeros = leading_zeros(a);
    let position = if shift_amount { zeros } else { a.ir().u32(top) - zeros };
    position.or_when(a.equals(0), -1)
}

/// `fns`
pub fn find_nth_set<'a>(mask: Value<'a>, base: Value<'a>, offset: Value<'a>) -> Value<'a> {
    let (ir, base) = (mask.ir(), base & 31);
    // Searching downwards is searching upwards in the mirror image.
    let down = offset.is_negative();
    let start = base.or_when(down, base ^ 31);
    let ahead = mask.or_when(down, mask.apply("llvm.bitreverse", &[])) >> start;
    let ahead = ahead.or_when(offset.equals(0), ahead & 1);
    let skip = offset.abs().max(1, false) - 1;
    // Bisect for the longest run of low bits that holds no more than `skip` ones.
    let distance = [16, 8, 4, 2, 1].into_iter().fold(ir.u32(0), |distance, step| {
        let ones = (ahead & low_ones(distance + step, 32)).apply("llvm.ctpop", &[]);
        ones.above(skip).select(distance, distance + step)
    });
    let position = start + distance;
    let found = ahead.apply("llvm.ctpop", &[]).above(skip);
    found.select(position.or_when(down, position ^ 31), -1)
}

/// `bfe`
pub fn extract<'a>(
    a: Value<'a>,
    position: Value<'a>,
    length: Value<'a>,
    signed: bool,
) -> Value<'a> {
    let [position, length] = field_bounds(position, length, a.width());
    low_bits(shift_right(a, position, signed), length, signed)
}

/// The manual cuts both to a byte, but NVIDIA's hardware does so only for 32-bit values.
fn field_bounds<'a>(position: Value<'a>, length: Value<'a>, width: u32) -> [Value<'a>; 2] {
    [position, length].map(|bound| if width == 32 { bound & 0xff } else { bound })
}

/// The low `length` bits, extended to the whole value.
fn low_bits<'a>(a: Value<'a>, length: Value<'a>, signed: bool) -> Value<'a> {
    if !signed {
        return a & low_ones(length, a.width());
    }
    let above = a.ir().u32(a.width()) - length.min(a.width(), false);
    shift_right(shift_left(a, above), above, true)
}

/// `bfi`
pub fn insert<'a>(
    field: Value<'a>,
    base: Value<'a>,
    position: Value<'a>,
    length: Value<'a>,
) -> Value<'a> {
    let [position, length] = field_bounds(position, length, base.width());
    let mask = shift_left(low_ones(length, base.width()), position);
    (base & !mask) | (shift_left(field, position) & mask)
}

/// `szext`
pub fn extend<'a>(a: Value<'a>, length: Value<'a>, signed: bool, clamp: bool) -> Value<'a> {
    low_bits(a, wrap_unless(clamp, length), signed)
}

/// `bmsk`
pub fn mask<'a>(position: Value<'a>, length: Value<'a>, clamp: bool) -> Value<'a> {
    shift_left(low_ones(wrap_unless(clamp, length), 32), wrap_unless(clamp, position))
}

fn wrap_unless(clamp: bool, amount: Value<'_>) -> Value<'_> {
    if clamp { amount } else { amount & 31 }
}

/// `lop3`: bit `4a + 2b + c` of the table, for each bit of the inputs.
pub fn lookup<'a>(table: u8, inputs: [Value<'a>; 3]) -> Value<'a> {
    fn expand<'a>(table: u8, inputs: &[Value<'a>], zero: Value<'a>) -> Value<'a> {
        let Some((&first, rest)) = inputs.split_first() else {
            return if table & 1 == 0 { zero } else { !zero };
        };
        let clear = expand(table, rest, zero);
        let set = expand(table >> (1 << rest.len()), rest, zero);
        (first & set) | (!first & clear)
    }
    expand(table, &inputs, inputs[0].ty().constant(0))
}

/// `shf`, where `high` and `low` are the halves of the shifted value.
pub fn funnel_shift<'a>(
    low: Value<'a>,
    high: Value<'a>,
    amount: Value<'a>,
    left: bool,
    clamp: bool,
) -> Value<'a> {
    let wrapped = high.apply(if left { "llvm.fshl" } else { "llvm.fshr" }, &[low, amount]);
    if clamp {
        wrapped.or_when(amount.at_least(32), if left { low } else { high })
    } else {
        wrapped
    }
}

/// `prmt`
pub fn permute<'a>(
    low: Value<'a>,
    high: Value<'a>,
    selector: Value<'a>,
    mode: Option<PermuteMode>,
) -> Value<'a> {
    let ir = low.ir();
    // A mode is four ordinary selectors, of which the operand picks one.
    let nibbles = mode.map_or(selector, |mode| {
        let choices = ir.int(64).constant(match mode {
            PermuteMode::F4e => 0x6543_5432_4321_3210,
            PermuteMode::B4e => 0x0123_7012_6701_5670,
            PermuteMode::Rc8 => 0x3333_2222_1111_0000,
            PermuteMode::Ecl => 0x3333_3222_3211_3210,
            PermuteMode::Ecr => 0x3210_2210_1110_0000,
            PermuteMode::Rc16 => 0x3232_1010_3232_1010,
        });
        (choices >> ((selector & 3) * 16).to_unsigned(64)).to_unsigned(32)
    });
    // `v_perm_b32` takes a byte for each selector.
    let pairs = (nibbles & 0xff) | ((nibbles & 0xff00) << 8);
    let spread = (pairs | (pairs << 4)) & 0x0f0f_0f0f;
    let bytes = ir.intrinsic("llvm.amdgcn.perm", &[], &[high, low, spread & 0x0707_0707]);
    if mode.is_some() {
        return bytes;
    }
    let to_signs = ((spread >> 3) & 0x0101_0101) * 0xff;
    let signs = ((bytes >> 7) & 0x0101_0101) * 0xff;
    (bytes & !to_signs) | (signs & to_signs)
}
