//! A program as CUDA C++. `include/` has what it builds on.

mod control;
mod locks;
mod meetings;
mod messages;
mod waiting;

use fastrand::Rng;
use zluda_campaign::random::{percent, pick};
use zluda_campaign::source::indent;

use crate::expression::{Expression, Variable};
use crate::facts::Fact;
use crate::grid::{Grid, Span};
use crate::model::Solution;
use crate::program::{Action, Array, Program, Site, Statement};

/// Each with a word that shows that a kernel needs it. NVIDIA's headers take seconds to read.
const HEADERS: [(&str, &str); 6] = [
    ("", include_str!("../../include/prelude.h")),
    ("Ordered<", include_str!("../../include/atomic_ref.h")),
    ("Permits<", include_str!("../../include/semaphore.h")),
    ("cuda::latch", "#include <cuda/latch>\n"),
    ("cuda::barrier", "#include <cuda/barrier>\n"),
    (
        "cg::",
        "#include <cooperative_groups.h>\n#include <cooperative_groups/reduce.h>\nnamespace cg = cooperative_groups;\n",
    ),
];

#[derive(Clone, Copy)]
struct Writer<'a> {
    program: &'a Program,
    solution: &'a Solution,
    /// Differs between the programs of one module.
    tag: usize,
    is_in_function: bool,
}

/// A whole source file with these kernels.
pub fn module(kernels: &str) -> String {
    let needed = HEADERS.iter().filter(|(mark, _)| kernels.contains(mark));
    needed.map(|(_, text)| *text).chain(["\n", kernels]).collect()
}

pub fn kernel(name: &str, tag: usize, program: &Program, solution: &Solution) -> String {
    let writer = Writer { program, solution, tag, is_in_function: false };
    let (mut rng, size) = (Rng::with_seed(program.spelling), program.grid.block_size());
    let thread = thread_number(&mut rng, program.grid);
    let lane = pick(&mut rng, &["(THREAD % 32)", "lane_id()"]);
    let bounds =
        if percent(&mut rng, 25) { format!("__launch_bounds__({size}) ") } else { String::new() };
    let body = writer.body(&program.body);
    let (variables, constructors) = writer.library_semaphores(&body);
    let words = program.sizes.shared_bytes.div_ceil(8);
    let mut start = String::new();
    if body.contains("shared") {
        start += &format!(
            "for (u32 i = THREAD; i < {words}; i += {size}) shared[i] = 0;\n__syncthreads();\n"
        );
    }
    start += &constructors;
    start += if program.takes_tickets {
        "if (THREAD == 0) *AT(u32, shared, 0) = atomicAdd(AT(u32, global, 0), 1);
        __syncthreads();
        u32 block = *AT(u32, shared, 0);\n"
    } else {
        "u32 block = blockIdx.x;\n"
    };
    for lanes in [2, 4, 8, 16, 32].into_iter().filter(|it| body.contains(&format!("tile_of_{it}")))
    {
        start += &format!(
            "auto tile_of_{lanes} = cg::tiled_partition<{lanes}>(cg::this_thread_block());\n"
        );
    }
    indent(&format!(
        "#define THREAD {thread}
        #define LANE {lane}
        #define GLOBAL (block * {size} + THREAD)
        namespace {name}_memory {{
        __shared__ __align__(256) u64 shared[{words}];
        {variables}}}
        extern \"C\" __global__ void {bounds}{name}(u32 *out, const u32 *in, char *global, u32 parameter) {{
        using namespace {name}_memory;
        {start}u32 x = in[GLOBAL], peers = 0;
        {body}out[GLOBAL] = x;
        }}
        #undef THREAD
        #undef LANE
        #undef GLOBAL"
    ))
}

/// A thread's number in its block, with the block's shape either built in or read.
fn thread_number(rng: &mut Rng, grid: Grid) -> String {
    if percent(rng, 30) {
        return "(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))".into();
    }
    let axes = (0..3).rev().filter(|&axis| grid.block[axis] > 1);
    let number = |outer: Expression, axis| outer.then(grid.block[axis], Variable::Index(axis));
    axes.fold(0.into(), number).to_string()
}

fn scope(span: Span) -> &'static str {
    if span == Span::Grid { "cuda::thread_scope_device" } else { "cuda::thread_scope_block" }
}

/// `statements`, for the threads that meet a condition.
fn when(condition: &Expression, statements: &str) -> String {
    match condition {
        Expression::Constant(0) => String::new(),
        Expression::Constant(_) => statements.into(),
        _ => format!("if ({condition}) {{\n{statements}}}\n"),
    }
}

impl Array {
    fn at(self, element: &str, index: &Expression) -> String {
        let memory = if self.is_shared { "shared" } else { "global" };
        format!("AT({element}, {memory}, {}) + {index}", self.offset)
    }
}

impl Writer<'_> {
    fn fact(self, site: Site, fact: Fact) -> Expression {
        self.solution.facts.get(site, fact)
    }

    /// The number of a thread's group among those that have a place in this array.
    fn group(self, array: Array, span: Span) -> Expression {
        let grid = self.program.grid;
        if array.is_shared { grid.group_in_block(span) } else { grid.group(span) }
    }

    /// The index of the element for this run of a statement and the thread's group.
    fn group_index(self, site: Site, array: Array, span: Span) -> Expression {
        self.group(array, span).then(site.most_runs(), site.run())
    }

    /// The index of the element for this run of a statement and for one thread, whose `position` is
    /// its number in the grid if the `span` is that, and otherwise in its block.
    fn thread_index(
        self,
        site: Site,
        array: Array,
        span: Span,
        position: Expression,
    ) -> Expression {
        let size = self.program.grid.block_size();
        let is_relative = !array.is_shared && span < Span::Grid;
        let thread = if is_relative {
            Expression::from(Variable::Block).then(size, position)
        } else {
            position
        };
        thread.then(site.most_runs(), site.run())
    }

    /// The indices of the thread's own element and of its source's.
    fn own_and_source(self, site: Site, array: Array, span: Span) -> [Expression; 2] {
        let own = if span == Span::Grid { Variable::Global } else { Variable::Thread };
        [own.into(), self.fact(site, Fact::Source)]
            .map(|it| self.thread_index(site, array, span, it))
    }

    fn body(self, body: &[Statement]) -> String {
        body.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(self, &Statement { site, ref action }: &Statement) -> String {
        if self.solution.dropped.contains(&site) {
            return String::new();
        }
        let (title, text) = match action {
            Action::Mix(value) => return format!("x = mix(x, {value});\n"),
            Action::Branch(branch) => return self.branch(site, branch),
            Action::Loop { trips, style, body } => return self.repeat(site, trips, style, body),
            Action::Leave { how, condition } => return when(condition, self.leave(*how)),
            Action::Call { via, body } => return self.through(via, |inside| inside.body(body)),
            Action::Keep { count, body } => ("values that stay live", self.keep(*count, body)),
            Action::Critical(critical) => ("a critical section", self.critical(site, critical)),
            Action::Relay(relay) => ("a hand-off", self.relay(site, relay)),
            Action::Turns(turns) => ("taking turns", self.turns(site, turns)),
            Action::Queue(queue) => ("a queue", self.queue(site, queue)),
            Action::Meeting(meeting) => ("a meeting", self.meeting(site, meeting)),
            Action::Collective(collective) => return self.collective(site, collective),
            Action::Aggregate { total } => {
                ("one atomic for the active lanes", meetings::aggregate(*total))
            }
        };
        format!("{{ // {title}\n{text}}}\n")
    }
}
