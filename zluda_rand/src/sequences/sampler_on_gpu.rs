//! What a [`Sampler`] does on the host, as part of a kernel.

use zluda_math::Element;
use zluda_math::kernel::{Fixed, Packed, Parameter, Type, Value, View, repeat_while, when};

use super::sampler::{QUANTILE, Rule, Sampler};

impl Sampler {
    /// The type of its values.
    pub fn element(&self) -> Element {
        let is_integer = matches!(self.rule, Rule::Bits | Rule::Poisson);
        let widths =
            if is_integer { [Element::I32, Element::I64] } else { [Element::F32, Element::F64] };
        widths[self.width / 8]
    }
}

impl Parameter for Sampler {
    type InKernel = Sampler<Value>;

    fn pack(&self, packed: &mut Packed) {
        (Fixed((self.rule, self.width, self.dropped_bits)), [self.scale, self.shift]).pack(packed);
    }

    fn declare(&self) -> Sampler<Value> {
        let (Self { rule, width, dropped_bits, .. }, [scale, shift]) = (*self, [0.0; 2].declare());
        Sampler { rule, width, dropped_bits, scale, shift }
    }
}

impl Sampler<Value> {
    fn steps(&self, point: Value) -> Value {
        (point >> i64::from(self.dropped_bits)).to(if self.dropped_bits == 32 {
            Type::U32
        } else {
            Type::U64
        })
    }

    /// The type that it computes in.
    pub fn real(&self) -> Type {
        if self.width == 4 && self.rule != Rule::Poisson { Type::F32 } else { Type::F64 }
    }

    fn uniform(&self, point: Value, shift: Value) -> Value {
        let ty = self.real();
        self.steps(point).to(ty).mul_add(self.step(), (shift * self.step()).to(ty))
    }

    fn normal(&self, standard: Value) -> Value {
        let normal = standard.mul_add(self.scale.to(standard.ty), self.shift.to(standard.ty));
        if self.rule == Rule::LogNormal { normal.exp() } else { normal }
    }

    pub fn centred(&self, point: Value) -> Value {
        self.uniform(point, Value::new(0.5, Type::F64))
    }

    pub fn pair(&self, [first, second]: [Value; 2]) -> [Value; 2] {
        let radius = (first.ln() * -2).max(0).sqrt();
        second.sin_cos_of_turns().map(|side| self.normal(radius * side))
    }

    pub fn apply(&self, point: Value, (table, length): (View, Value)) -> Value {
        match self.rule {
            Rule::Bits => self.steps(point),
            Rule::Uniform => self.uniform(point, self.shift),
            Rule::Normal | Rule::LogNormal => {
                let is_lower = (point >> 63).equals(0);
                let steps = self.steps(is_lower.select(point, !point)).to(Type::F64);
                let size = upper_quantile((steps + 0.5) * self.step());
                self.normal(is_lower.select(-size, size))
            }
            Rule::Poisson => {
                let (uniform, low, high) =
                    (self.uniform(point, self.shift), Value::index(0), length - 2);
                repeat_while(
                    || low.is_below(high),
                    || {
                        let middle = (low + high) >> 1;
                        let is_short = table.get(middle + 1, 0).real.is_below(uniform);
                        low.set(is_short.select(middle + 1, low));
                        high.set(is_short.select(high, middle));
                    },
                );
                table.get(0, 0).real.to(Type::I64) + low
            }
        }
    }
}

fn upper_quantile(tail: Value) -> Value {
    let ratio =
        |part: usize, x: Value| x.polynomial(QUANTILE[part]) / x.polynomial(QUANTILE[part + 1]);
    let centre = -tail + 0.5;
    let quantile = centre * ratio(0, -centre * centre + 0.180625);
    when(centre.is_above(0.425), || {
        let depth = (-tail.ln()).sqrt();
        quantile.set(ratio(2, depth - 1.6));
        when(depth.is_above(5), || quantile.set(ratio(4, depth - 5)));
    });
    quantile
}
