//! Function pointers that pass from one module to another.

use super::prelude::*;

/// `apply` replaces a word by what a function makes of it. The module's table holds `own`, whose
/// instructions set `%y` from `%x`, and a function of another type.
fn load(own: &str) -> CUmodule {
    let text = c_text(text_with(own));
    get(|out| unsafe { cuModuleLoadData(out, text.as_ptr().cast()) })
}

fn text_with(own: &str) -> String {
    format!(
        ".version 8.0
.target sm_90a
.address_size 64
.extern .func missing();
.global .u64 next;
.func (.reg .u32 %y) own(.reg .u32 %x) {{ .reg .u64 %p; {own} ret; }}
.func (.reg .u32 %y) seven() {{ mov.u32 %y, 7; ret; }}
.global .u64 table[2] = {{own, seven}};
.global .attribute(.managed) .u64 managed = own;
.entry apply(.param .u64 function, .param .u64 value)
{{
    .reg .u64 %f, %v;
    .reg .u32 %r;
    ld.param.u64 %f, [function];
    ld.param.u64 %v, [value];
    ld.u32 %r, [%v];
    unary: .callprototype (.reg .u32 _) _ (.reg .u32 _);
    call (%r), %f, (%r), unary;
    st.u32 [%v], %r;
    ret;
}}"
    )
}

const DOUBLES: &str = "add.u32 %y, %x, %x;";
const SQUARES: &str = "mul.lo.u32 %y, %x, %x;";
const RELAYS: &str = "ld.global.u64 %p, [next];
    unary: .callprototype (.reg .u32 _) _ (.reg .u32 _); call (%y), %p, (%x), unary;";
const STRAY: &str = "called a pointer that is not that of a function";

fn variable(module: CUmodule, name: &CStr) -> CUdeviceptr {
    get(|out| unsafe { cuModuleGetGlobal_v2(out, null_mut(), module, name.as_ptr()) })
}

fn table(module: CUmodule) -> Vec<u64> {
    read(variable(module, c"table"), 2)
}

fn apply(caller: CUmodule, pointer: u64, x: u32) -> Result<u32, CUresult> {
    let value = upload(&[x]);
    let arguments = [argument(&pointer), argument(&value)];
    unsafe { launch(function(caller, c"apply"), LEGACY, &arguments) }.ok();
    match unsafe { cuCtxSynchronize() } {
        CUDA_SUCCESS => Ok(word(value)),
        error => Err(error),
    }
}

#[test]
fn a_module_that_is_loaded_twice_has_two_sets_of_functions() {
    in_context(|| {
        let adds_up = ".global .u32 sum; atom.global.add.u32 %y, [sum], %x; add.u32 %y, %y, %x;";
        let [first, second] = [adds_up; 2].map(load);
        let [of_first, of_second] = [first, second].map(|module| table(module)[0]);
        assert_ne!(of_first, of_second);
        assert_eq!(apply(first, of_first, 1), Ok(1));
        assert_eq!(apply(first, of_second, 20), Ok(20));
        assert_eq!(apply(second, of_first, 1), Ok(2));
        assert_eq!(apply(second, of_second, 20), Ok(40));
    });
}

#[test]
fn a_call_can_go_on_into_a_third_module() {
    in_context(|| {
        let adds_next = "ld.global.u64 %p, [next];
            nullary: .callprototype (.reg .u32 _) _ (); call (%y), %p, nullary; add.u32 %y, %y, %x;";
        let (caller, middle) = (load(DOUBLES), load(adds_next));
        // The third gives out only a type that the first never calls.
        let third = c".version 8.0\n.target sm_75\n.address_size 64
            .func (.reg .u32 %y) nine() { mov.u32 %y, 9; ret; } .global .u64 table[2] = {nine};";
        let third = get(|out| unsafe { cuModuleLoadData(out, third.as_ptr().cast()) });
        write(variable(middle, c"next"), &table(third)[..1]);
        assert_eq!(apply(caller, table(middle)[0], 30), Ok(39));
    });
}

#[test]
fn a_graph_reaches_a_module_that_was_loaded_after_it_was_made() {
    in_context(|| unsafe {
        let (caller, relay, value, queue) = (load(DOUBLES), load(RELAYS), upload(&[5]), stream());
        let pointer = table(relay)[0];
        cuStreamBeginCapture_v2(queue, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        launch(function(caller, c"apply"), queue, &[argument(&pointer), argument(&value)]).ok();
        let graph = get(|out| cuStreamEndCapture(queue, out));
        let executable = get(|out| cuGraphInstantiateWithFlags(out, graph, 0));
        for (own, expected) in [(SQUARES, 25), ("add.u32 %y, %x, 1;", 26)] {
            write(variable(relay, c"next"), &table(load(own))[..1]);
            cuGraphLaunch(executable, queue).ok();
            cuStreamSynchronize(queue).ok();
            assert_eq!(word(value), expected);
        }
    });
}

#[test]
fn a_managed_pointer_works_before_its_library_has_a_module() {
    in_context(|| unsafe {
        let text = c_text(text_with(SQUARES));
        let library = get(|out| {
            cuLibraryLoadData(
                out,
                text.as_ptr().cast(),
                null_mut(),
                null_mut(),
                0,
                null_mut(),
                null_mut(),
                0,
            )
        });
        let place = get(|out| cuLibraryGetManaged(out, null_mut(), library, c"managed".as_ptr()));
        assert_eq!(apply(load(DOUBLES), read(place, 1)[0], 9), Ok(81));
    });
}

#[test]
fn another_modules_function_can_have_shared_memory() {
    in_context(|| unsafe {
        let (caller, value) = (load(DOUBLES), upload(&[5]));
        let callee = load(
            ".shared .u32 tile[8192]; st.volatile.shared.u32 [tile+32764], %x;
             ld.volatile.shared.u32 %y, [tile+32764]; add.u32 %y, %y, 1;",
        );
        let pointer = table(callee)[0];
        // With the second size, the two no longer fit on the chip.
        for (dynamic, expected) in [(1 << 10, 6), (48 << 10, 7)] {
            let (shape, arguments) =
                (([1; 3], [1; 3], dynamic), [argument(&pointer), argument(&value)]);
            launch_shaped(function(caller, c"apply"), shape, LEGACY, &arguments).ok();
            assert_eq!(word(value), expected);
        }
    });
}

#[test]
fn a_pointer_into_an_unloaded_module_is_stray() {
    Scenario::ours().logging(&[STRAY]).in_context(|| unsafe {
        let (caller, callee) = (load(DOUBLES), load(SQUARES));
        let stale = table(callee)[0];
        assert_eq!(apply(caller, stale, 3), Ok(9));
        cuModuleUnload(callee).ok();
        assert_eq!(apply(caller, table(load(SQUARES))[0], 4), Ok(16));
        assert_eq!(apply(caller, stale, 3), Err(CUDA_ERROR_LAUNCH_FAILED));
    });
}

#[test]
fn null_damaged_and_mistyped_pointers_are_stray() {
    Scenario::ours().logging(&[STRAY]).in_context(|| unsafe {
        let strays: [fn(&[u64]) -> u64; 5] =
            [|_| 0, |_| 16, |table| table[0] + 4, |table| table[0] + (1 << 32), |table| table[1]];
        for stray in strays {
            let context = get(|out| cuCtxCreate_v2(out, 0, 0));
            let pointer = stray(&table(load(SQUARES)));
            assert_eq!(apply(load(DOUBLES), pointer, 3), Err(CUDA_ERROR_LAUNCH_FAILED));
            cuCtxDestroy_v2(context).ok();
        }
    });
}

#[test]
fn what_cannot_be_translated_in_another_module_stops_only_the_threads_that_reach_it() {
    let log = ["no hardware for: wgmma.fence", "in \"own\": \"missing\" is called"];
    Scenario::ours().logging(&log).in_context(|| unsafe {
        for own in ["wgmma.fence.sync.aligned;", "call missing;"] {
            let context = get(|out| cuCtxCreate_v2(out, 0, 0));
            let (caller, [good, bad]) =
                (load(DOUBLES), [SQUARES, own].map(|it| table(load(it))[0]));
            assert_eq!(apply(caller, good, 3), Ok(9));
            assert_eq!(apply(caller, bad, 3), Err(CUDA_ERROR_LAUNCH_FAILED));
            cuCtxDestroy_v2(context).ok();
        }
    });
}

#[test]
fn a_kernel_is_compiled_once_while_no_other_module_gives_out_a_pointer() {
    let log = ["version", "device 0", "started compiler process", "compiled kernel apply"];
    Scenario::ours().with("ZLUDA_LOG", "info").logging(&log).in_context(|| {
        let (caller, bystander) = (load(DOUBLES), load(SQUARES));
        write(variable(bystander, c"next"), &[0_u64]);
        assert_eq!(apply(caller, table(caller)[0], 3), Ok(6));
    });
}
