//! The function that writes a message into the ring that `zluda_protocol::PrintRing` describes.

use zluda_protocol::{Binding, Channel, PrintRing, Specifier};

use super::symbols::Symbols;
use crate::llvm::{self, AddressSpace, Cell, Ir, Ordering, Scope, Value};

/// `(format, arguments) -> count of arguments`, with generic addresses as integers.
pub fn function_type(ir: &Ir) -> llvm::Type<'_> {
    ir.int(32).function(&[ir.int(64), ir.int(64)])
}

/// Builds the function's body. It reads the message twice: to size the record, then to fill it.
pub fn define<'a>(ir: &'a Ir, symbols: &Symbols<'a>, function: llvm::Function<'a>) {
    let [format, arguments] = function.parameters()[..] else { unreachable!() };
    function.new_block().enter();
    let ring = Ring::new(symbols);
    let print = || {
        let (length, count) = Message::walk(format, arguments, &|_, _| {});
        ring.append(Channel::Output, length, |place| {
            Message::walk(format, arguments, &|index, byte| _ = place(index).store(byte, 1));
        });
        count
    };
    ir.ret(Some(ir.choose(format.equals(0), || ir.u32(u32::MAX), print)));
}

/// The context's [`PrintRing`].
pub struct Ring<'a> {
    ring: Value<'a>,
    cursor: Value<'a>,
}

impl<'a> Ring<'a> {
    pub fn new(symbols: &Symbols<'a>) -> Self {
        let [ring, cursor] =
            [Binding::PrintRing, Binding::PrintCursor].map(|it| symbols.bound(&it));
        Self { ring, cursor }
    }

    /// Adds a record of `length` bytes, if there is room. `fill` is told where each index lies.
    pub fn append(
        &self,
        channel: Channel,
        length: Value<'a>,
        fill: impl FnOnce(&dyn Fn(Value<'a>) -> Value<'a>),
    ) {
        let (ir, ring) = (length.ir(), self.ring);
        let field =
            |offset: usize, bits| ring.offset(offset as i64).load(ir.int(bits), bits / 8).value();
        let records = field(PrintRing::RECORDS_OFFSET, 64).to_pointer(AddressSpace::Global);
        let capacity = field(PrintRing::CAPACITY_OFFSET, 32);
        let at = |position: Value<'a>| records.advance(position & (capacity - 1));
        let size = (length + 4 + 3) & !3;
        let (start, fits) = reserve(ring, self.cursor, size, capacity);
        ir.when(fits, || {
            fill(&|index| at(start + 4 + index));
            at(start).store(size | channel as u32, 4).atomic(Ordering::Release, Scope::System);
        });
        ir.when(!fits, || {
            let overflowed = ring.offset(PrintRing::OVERFLOWED_OFFSET as i64);
            overflowed.store(ir.u32(1), 4).atomic(Ordering::Relaxed, Scope::System)
        });
    }
}

/// Claims `size` bytes. Gives where they start, and whether the ring had them.
fn reserve<'a>(
    ring: Value<'a>,
    cursor: Value<'a>,
    size: Value<'a>,
    capacity: Value<'a>,
) -> (Value<'a>, Value<'a>) {
    let ir = ring.ir();
    let read = |word: Value<'a>, scope| word.load(ir.int(32), 4).atomic(Ordering::Acquire, scope);
    let [start, fits] = ir.repeat([ir.u32(0), ir.bool(false)], |_| {
        // In this order, the host's position is never ahead of the cursor.
        let consumed = read(ring.offset(PrintRing::CONSUMED_OFFSET as i64), Scope::System).value();
        let start = read(cursor, Scope::Device).value();
        let fits = (start - consumed + size).below(capacity);
        let end = fits.select(start + size, start);
        let found = cursor.compare_and_swap(start, end, Ordering::Relaxed, Scope::Device);
        ([start, fits], found.differs(start))
    });
    (start, fits)
}

/// One reading of a format string and its arguments.
struct Message<'a, 'sink> {
    ir: &'a Ir,
    /// Takes each byte of the record with its index.
    sink: &'sink dyn Fn(Value<'a>, Value<'a>),
    length: Cell<'a>,
    next_argument: Cell<'a>,
    count: Cell<'a>,
    in_conversion: Cell<'a>,
    is_long: Cell<'a>,
    /// Negative if there is none.
    precision: Cell<'a>,
}

impl<'a, 'sink> Message<'a, 'sink> {
    /// Gives the record's length and the number of arguments.
    fn walk(
        format: Value<'a>,
        arguments: Value<'a>,
        sink: &'sink dyn Fn(Value<'a>, Value<'a>),
    ) -> (Value<'a>, Value<'a>) {
        let ir = format.ir();
        let message = Self {
            ir,
            sink,
            length: Cell::new(ir.u32(0)),
            next_argument: Cell::new(arguments),
            count: Cell::new(ir.u32(0)),
            in_conversion: Cell::new(ir.bool(false)),
            is_long: Cell::new(ir.bool(false)),
            precision: Cell::new(ir.u32(u32::MAX)),
        };
        ir.repeat([format], |[address]| {
            let character = read(address, 8);
            message.append(character);
            let in_conversion = message.in_conversion.get();
            ir.when(in_conversion, || message.specifier(character));
            ir.when(!in_conversion, || {
                message.in_conversion.set(character.equals(u32::from(b'%')));
                message.is_long.set(ir.bool(false));
                message.precision.set(ir.u32(u32::MAX));
            });
            ([address + 1], character.differs(0))
        });
        (message.length.get(), message.count.get())
    }

    fn append(&self, byte: Value<'a>) {
        (self.sink)(self.length.get(), byte);
        self.length.set(self.length.get() + 1);
    }

    fn specifier(&self, character: Value<'a>) {
        use Specifier::*;
        let ir = self.ir;
        let is = |kinds: &[Specifier]| {
            let members = (0..=u8::MAX).filter(|byte| kinds.contains(&Specifier::of(*byte)));
            members.fold(ir.bool(false), |any, byte| any | character.equals(u32::from(byte)))
        };
        let has_precision = !self.precision.get().is_negative();
        let with_digit = self.precision.get() * 10 + (character & 15).to_unsigned(32);
        let precision = self.precision.get().or_when(is(&[Digit]) & has_precision, with_digit);
        self.precision.set(precision.or_when(is(&[Precision]), 0));
        self.is_long.set(self.is_long.get() | is(&[Long]));
        self.in_conversion.set(is(&[Flag, Digit, Precision, Star, Long]));

        ir.when(is(&[Star, Integer, Float, Pointer, String]), || {
            let is_wide = is(&[Float, Pointer, String]) | (is(&[Integer]) & self.is_long.get());
            let value = self.argument(is_wide);
            let sets_precision = is(&[Star]) & has_precision;
            self.precision.set(self.precision.get().or_when(sets_precision, value.to_unsigned(32)));
            ir.when(is(&[String]) & value.differs(0), || self.string(value));
        });
    }

    /// Copies the next argument, which lies at its natural alignment.
    fn argument(&self, is_wide: Value<'a>) -> Value<'a> {
        let ir = self.ir;
        let size = is_wide.select(ir.int(64).constant(8), 4);
        let address = (self.next_argument.get() + size - 1) & -size;
        self.next_argument.set(address + size);
        self.count.set(self.count.get() + 1);
        let value = ir.choose(is_wide, || read(address, 64), || read(address, 32).to_unsigned(64));
        ir.repeat([value, ir.u32(8)], |[rest, left]| {
            self.append(rest.to_unsigned(8));
            ([rest >> 8, left - 1], left.above(1))
        });
        value
    }

    /// With a precision, the string need not be terminated.
    fn string(&self, start: Value<'a>) {
        let ir = self.ir;
        ir.repeat([start, self.precision.get()], |[address, left]| {
            let character =
                ir.choose(left.equals(0), || ir.int(8).constant(0), || read(address, 8));
            self.append(character);
            ([address + 1, left - 1], character.differs(0))
        });
    }
}

pub fn read(address: Value<'_>, bits: u32) -> Value<'_> {
    address.to_pointer(AddressSpace::Flat).load(address.ir().int(bits), bits / 8).value()
}
