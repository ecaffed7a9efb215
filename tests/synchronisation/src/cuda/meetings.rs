//! Barriers and warp operations.

use super::{Writer, scope, when};
use crate::facts::Fact;
use crate::grid::Span;
use crate::program::{Array, Collective, Means, Meeting, Members, OBJECT_BYTES, Operation, Site};

pub fn aggregate(total: u32) -> String {
    format!(
        "u32 active = __activemask(), sum = __reduce_add_sync(active, x);
        if (LANE == __ffs(active) - 1) atomicAdd(out + {total}, sum);\n"
    )
}

fn cooperative_group(span: Span) -> String {
    match span {
        Span::Lanes(lanes) => format!("tile_of_{lanes}"),
        Span::Block | Span::Grid => "cg::this_thread_block()".into(),
    }
}

impl Writer<'_> {
    pub fn synchronise(self, site: Site, members: Members) -> String {
        match members.span {
            Span::Lanes(_) => format!("__syncwarp({});\n", self.fact(site, Fact::Mask)),
            _ if members.is_aligned => "__syncthreads();\n".into(),
            _ => "__barrier_sync(0);\n".into(),
        }
    }

    pub fn meeting(self, site: Site, &Meeting { members, means, data, .. }: &Meeting) -> String {
        let [own, source] =
            self.own_and_source(site, data, members.span).map(|it| data.at("u32", &it));
        let (store, count) = (format!("*({own}) = x;\n"), self.fact(site, Fact::Count));
        // The store comes after the object's construction, so that only the object orders it.
        let library = |kind: &str, array: Array| {
            let index = self.group_index(site, array, members.span).then(OBJECT_BYTES, 0);
            let construct =
                when(&self.fact(site, Fact::IsFirst), &format!("new (object) Object({count});\n"));
            format!(
                "typedef cuda::{kind}<{}> Object;
                static_assert(sizeof(Object) <= {OBJECT_BYTES});
                Object *object = (Object *)({});
                {construct}{}{store}object->arrive_and_wait();\n",
                scope(members.span),
                array.at("char", &index),
                self.synchronise(site, members)
            )
        };
        let text = match means {
            Means::Intrinsic => store + &self.synchronise(site, members),
            Means::CooperativeGroup => {
                format!("{store}{}.sync();\n", cooperative_group(members.span))
            }
            Means::Counting if members.is_aligned => {
                store + "x = mix(x, __syncthreads_count(x % 2));\n"
            }
            Means::Counting => store + "x = mix(x, count_at_barrier(x % 2));\n",
            Means::Numbered(number) => format!("{store}__barrier_sync_count({number}, {count});\n"),
            Means::Counter(cells, wait) => {
                let arrived =
                    cells.declare("arrived", &self.group_index(site, cells.array, members.span));
                let wait = wait.until(&cells.reaches("arrived", &count));
                format!(
                    "{arrived}{store}arrived.fence();\narrived.add(1);\n{wait}arrived.fence();\n"
                )
            }
            Means::Latch(array) => library("latch", array),
            Means::Barrier(array) => library("barrier", array),
        };
        format!("{text}x = mix(x, *({source}));\n")
    }

    pub fn collective(self, site: Site, collective: &Collective) -> String {
        let (tile, mask) =
            (cooperative_group(collective.members.span), self.fact(site, Fact::Mask));
        let call = |name: &str, arguments: String| match collective.uses_tile {
            true => format!("{tile}.{name}({arguments})"),
            false => format!("__{name}_sync({mask}, {arguments})"),
        };
        let reduce = |name: &str, functor: &str| match collective.uses_tile {
            true => format!("cg::reduce({tile}, x, cg::{functor}<u32>())"),
            false => call(name, "x".into()),
        };
        let result = match collective.operation {
            Operation::Shuffle(_) => call("shfl", format!("x, {}", self.fact(site, Fact::Source))),
            Operation::ShuffleXor(bits) => call("shfl_xor", format!("x, {bits}")),
            Operation::ShuffleUp(distance) => call("shfl_up", format!("x, {distance}")),
            Operation::ShuffleDown(distance) => call("shfl_down", format!("x, {distance}")),
            Operation::Ballot => call("ballot", "x % 2".into()),
            Operation::Any => call("any", "x % 16 == 0".into()) + " != 0",
            Operation::All => call("all", "x % 16 != 0".into()) + " != 0",
            Operation::MatchAny => call("match_any", "x % 4".into()),
            Operation::MatchAll => {
                let flag = if collective.uses_tile { "same" } else { "&same" };
                format!("({}, same != 0)", call("match_all", format!("u32(x % 16 == 0), {flag}")))
            }
            Operation::Sum => reduce("reduce_add", "plus"),
            Operation::Minimum => reduce("reduce_min", "less"),
        };
        let flag = if let Operation::MatchAll = collective.operation { "int same;\n" } else { "" };
        // What comes from a lane that takes no part is undefined.
        let used = when(&self.fact(site, Fact::HasSource), "x = mix(x, result);\n");
        format!("{{ // a warp operation\n{flag}u32 result = {result};\n{used}}}\n")
    }
}
