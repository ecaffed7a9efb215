//! Kernels that jump about at random, and an interpreter that says where each thread ends up.

use fastrand::Rng;

use super::Case;
use crate::driver::Launch;

const GRID: u32 = 3;
const BLOCK: u32 = 70;
/// `%r0` and `%r1` start out the same for a whole block, and the others differ between threads.
const REGISTERS: usize = 6;
const UNIFORM_REGISTERS: usize = 2;
/// The words of each thread's local array.
const CELLS: u32 = 4;
/// How many backward jumps a thread may take.
const FUEL: u32 = 12;

#[derive(Clone, Copy)]
enum Statement {
    /// `to = from * factor + to`, then the high bits are folded down.
    Mix {
        to: usize,
        from: usize,
        factor: u32,
    },
    Store {
        index: usize,
        from: usize,
    },
    Load {
        to: usize,
        index: usize,
    },
}

/// Targets are block numbers; the number of blocks stands for the end. Without fuel, a thread falls
/// through instead of jumping backwards.
enum Jump {
    Always(usize),
    IfBit {
        register: usize,
        bit: u32,
        target: usize,
    },
    Indexed {
        register: usize,
        targets: [usize; 4],
    },
    /// Ends the thread, leaving no result, if the register's low four bits are zero.
    MaybeExit {
        register: usize,
    },
}

struct Block {
    statements: Vec<Statement>,
    jump: Jump,
}

pub fn random_flow(seed: u64, number: u32) -> Case {
    let mut rng = Rng::with_seed(seed << 32 | u64::from(number));
    let count = rng.usize(3..16);
    let blocks: Vec<_> = (0..count).map(|index| Block::random(index, count, &mut rng)).collect();
    let mut body = format!(
        ".local .u32 cells[{CELLS}]; .reg .b32 fuel; mov.u32 fuel, {FUEL}; mov.u64 %rd0, cells;\n\
         mov.u32 %r0, %ctaid.x; add.u32 %r1, %r0, 77;\n"
    );
    body.extend(
        (UNIFORM_REGISTERS..REGISTERS).map(|n| format!("mul.lo.u32 %r{n}, %i, {};\n", 2 * n + 1)),
    );
    body.extend((0..CELLS).map(|cell| format!("st.local.u32 [cells+{}], {cell};\n", 4 * cell)));
    body.extend(blocks.iter().enumerate().map(|(index, block)| block.ptx(index)));
    body += &format!("B{count}: mad.wide.u32 %rd1, %i, {}, %out;\n", 4 * REGISTERS);
    body.extend((0..REGISTERS).map(|n| format!("st.global.u32 [%rd1+{}], %r{n};\n", 4 * n)));
    let results = (0..GRID * BLOCK).flat_map(|thread| interpret(&blocks, thread));
    Case {
        name: format!("flow{number}"),
        sm: crate::DEFAULT_SM,
        launch: Launch { grid: [GRID, 1, 1], block: [BLOCK, 1, 1], ..Launch::default() },
        body,
        expected: results.enumerate().collect(),
        ..Case::default()
    }
}

impl Block {
    fn random(index: usize, count: usize, rng: &mut Rng) -> Self {
        let statement = |_| {
            let (to, from) = (rng.usize(..REGISTERS), rng.usize(..REGISTERS));
            let factor = rng.u32(..) | 1;
            match rng.u8(..6) {
                _ if to < UNIFORM_REGISTERS => {
                    Statement::Mix { to, from: from % UNIFORM_REGISTERS, factor }
                }
                0 => Statement::Store { index: to, from },
                1 => Statement::Load { to, index: from },
                _ => Statement::Mix { to, from, factor },
            }
        };
        let statements = (0..index % 4).map(statement).collect();
        let targets = [(); 4].map(|()| rng.usize(..=count));
        let register = rng.usize(..REGISTERS);
        let jump = match rng.u8(..10) {
            0 => Jump::Always(rng.usize(index + 1..=count)),
            1 => Jump::Indexed { register, targets },
            2 => Jump::MaybeExit { register: register.max(UNIFORM_REGISTERS) },
            _ => Jump::IfBit { register, bit: rng.u32(..6), target: targets[0] },
        };
        Self { statements, jump }
    }

    fn ptx(&self, index: usize) -> String {
        let cell = |index| {
            format!("and.b32 %r8, %r{index}, {CELLS} - 1; mad.wide.u32 %rd1, %r8, 4, %rd0;")
        };
        let statement = |statement: &Statement| match *statement {
            Statement::Mix { to, from, factor } => format!(
                "mad.lo.u32 %r{to}, %r{from}, {factor}, %r{to}; shr.u32 %r8, %r{to}, 15; xor.b32 %r{to}, %r{to}, %r8;\n"
            ),
            Statement::Store { index, from } => {
                format!("{} st.local.u32 [%rd1], %r{from};\n", cell(index))
            }
            Statement::Load { to, index } => {
                format!("{} ld.local.u32 %r{to}, [%rd1];\n", cell(index))
            }
        };
        let refuel = if self.jump.can_go_back(index) {
            format!("setp.eq.u32 %p0, fuel, 0; @%p0 bra B{}; sub.u32 fuel, fuel, 1;\n", index + 1)
        } else {
            String::new()
        };
        let jump = match self.jump {
            Jump::Always(target) => format!("bra B{target};"),
            Jump::IfBit { register, bit, target } => {
                format!(
                    "and.b32 %r8, %r{register}, 1 << {bit}; setp.ne.u32 %p0, %r8, 0; @%p0 bra B{target};"
                )
            }
            Jump::Indexed { register, targets } => format!(
                "T{index}: .branchtargets {}; and.b32 %r8, %r{register}, 3; brx.idx %r8, T{index};",
                targets.map(|target| format!("B{target}")).join(", "),
            ),
            Jump::MaybeExit { register } => {
                format!("and.b32 %r8, %r{register}, 15; setp.eq.u32 %p0, %r8, 0; @%p0 exit;")
            }
        };
        format!(
            "B{index}:\n{}{refuel}{jump}\n",
            self.statements.iter().map(statement).collect::<String>()
        )
    }
}

impl Jump {
    fn can_go_back(&self, from: usize) -> bool {
        match self {
            Self::IfBit { target, .. } => *target <= from,
            Self::Indexed { targets, .. } => targets.iter().any(|&target| target <= from),
            Self::Always(_) | Self::MaybeExit { .. } => false,
        }
    }
}

fn interpret(blocks: &[Block], thread: u32) -> [u32; REGISTERS] {
    let mut r: [u32; REGISTERS] = std::array::from_fn(|n| thread * (2 * n as u32 + 1));
    (r[0], r[1]) = (thread / BLOCK, thread / BLOCK + 77);
    let mut cells: Vec<_> = (0..CELLS).collect();
    let (mut at, mut fuel) = (0, FUEL);
    while let Some(Block { statements, jump }) = blocks.get(at) {
        for &statement in statements {
            match statement {
                Statement::Mix { to, from, factor } => {
                    r[to] = r[from].wrapping_mul(factor).wrapping_add(r[to]);
                    r[to] ^= r[to] >> 15;
                }
                Statement::Store { index, from } => cells[(r[index] % CELLS) as usize] = r[from],
                Statement::Load { to, index } => r[to] = cells[(r[index] % CELLS) as usize],
            }
        }
        let is_stranded = jump.can_go_back(at) && fuel == 0;
        fuel = fuel.saturating_sub(jump.can_go_back(at).into());
        at = match *jump {
            _ if is_stranded => at + 1,
            Jump::Always(target) => target,
            Jump::IfBit { register, bit, target } if r[register] >> bit & 1 == 1 => target,
            Jump::Indexed { register, targets } => targets[r[register] as usize % 4],
            Jump::MaybeExit { register } if r[register].is_multiple_of(16) => {
                return [0; REGISTERS];
            }
            _ => at + 1,
        };
    }
    r
}
