//! Common patterns must not pay for independent threads. The conformance cases show that those
//! which need them get them.

use super::*;
use crate::unit::AddressTaken;

const SHUFFLE: &str = "shfl.sync.bfly.b32 x, x, 1, 31, -1;";

/// `t` is `%tid.x`, `n` and `a` are parameters, and `i` is 0.
fn schedule(body: &str) -> Schedule {
    let text = format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 pa, .param .u32 pn) {{\
         .reg .b32 t, n, i, x, y, z; .reg .b64 a; .reg .pred p, q;\
         mov.u32 t, %tid.x; ld.param.u64 a, [pa]; ld.param.u32 n, [pn]; mov.u32 i, 0; {body} }}"
    );
    let module = ptx::Module::index("test.ptx".to_owned(), text.into_bytes()).unwrap();
    let (kernel, taken) = (module.function("k").unwrap(), AddressTaken::default());
    Plan::of(&Unit::gather(&module, kernel, &taken).unwrap(), Threads::AsNeeded).schedule
}

#[test]
fn shuffles_that_threads_reach_together_or_never_stay_in_lockstep() {
    for body in [
        format!("setp.ge.u32 p, t, n; @p ret; {SHUFFLE} {SHUFFLE}"),
        format!("L: {SHUFFLE} add.u32 i, i, 1; setp.lt.u32 p, i, n; @p bra L; {SHUFFLE}"),
        format!("L: add.u32 i, i, 1; setp.lt.u32 p, i, t; @p bra L; {SHUFFLE}"),
        format!("setp.ge.u32 p, t, n; @p bra L; {SHUFFLE} L: bar.sync 0; {SHUFFLE}"),
    ] {
        assert_eq!(schedule(&body), Schedule::Lockstep, "{body}");
    }
}

#[test]
fn a_branch_on_the_number_of_a_warp_is_only_watched() {
    for number in ["shr.u32 y, t, 5;", "mov.u32 y, %tid.y;"] {
        let body = format!("{number} setp.ge.u32 p, y, n; @p bra L; {SHUFFLE} L: {SHUFFLE}");
        assert_eq!(schedule(&body), Schedule::Watched, "{body}");
    }
}

#[test]
fn loops_of_atomics_that_make_progress_stay_in_lockstep() {
    for body in [
        // A floating-point maximum.
        "ld.u32 x, [a]; L: mov.u32 y, x; max.f32 z, y, t; atom.cas.b32 x, [a], y, z;\
         setp.ne.u32 p, x, y; @p bra L; st.u32 [a+4], x;",
        // A probe of a hash table.
        "L: add.u64 a, a, 4; atom.cas.b32 x, [a], 0, t; setp.ne.u32 p, x, 0; @p bra L; st.u32 [a+4], t;",
        // A queue of work.
        "L: atom.add.u32 x, [a], 1; st.u32 [a+4], x; setp.lt.u32 p, x, n; @p bra L;",
        // A barrier for the grid.
        "setp.ne.u32 q, t, 0; @q bra E; red.add.u32 [a], 1;\
         L: ld.acquire.gpu.u32 x, [a]; setp.lt.u32 p, x, n; @p bra L; E: barrier.sync 0; st.u32 [a+4], t;",
    ] {
        assert_eq!(schedule(body), Schedule::Lockstep, "{body}");
    }
}
