//! What graphs hold besides kernels and copies: values, user objects and accounts.

use std::time::Duration;

use super::prelude::*;

fn graph() -> CUgraph {
    get(|out| unsafe { cuGraphCreate(out, 0) })
}

fn instantiate(graph: CUgraph) -> CUgraphExec {
    get(|out| unsafe { cuGraphInstantiateWithFlags(out, graph, 0) })
}

#[test]
fn writes_and_waits_are_nodes() {
    in_context(|| unsafe {
        let (address, stream) = (upload(&[0_u32]), stream());
        cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL).ok();
        cuStreamWriteValue32_v2(stream, address, 5, 0).ok();
        cuStreamWaitValue32_v2(stream, address, 5, 0).ok();
        let graph = get(|out| cuStreamEndCapture(stream, out));
        let first = get(|out| cuGraphGetRootNodes(graph, out, &mut 1));
        let general = get(|out| cuGraphNodeGetParams(first, out));
        assert_eq!(
            (general.type_, general.__bindgen_anon_1.memOp.count),
            (CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, 1)
        );
        let mut block = get(|out| cuGraphBatchMemOpNodeGetParams(first, out));
        let entry = Box::into_raw(Box::new(*block.paramArray));
        block.paramArray = entry;
        let wait = get(|out| cuGraphNodeGetDependentNodes(first, out, &mut 1));
        let last = get(|out| cuGraphAddBatchMemOpNode(out, graph, &wait, 1, &block));
        (*entry).writeValue.__bindgen_anon_1.value = 6;
        cuGraphBatchMemOpNodeSetParams(last, &block).ok();
        let executable = instantiate(graph);
        assert_eq!(word(address), 0);
        cuGraphLaunch(executable, LEGACY).ok();
        assert_eq!(word(address), 6);
        (*entry).writeValue.__bindgen_anon_1.value = 7;
        cuGraphExecBatchMemOpNodeSetParams(executable, last, &block).ok();
        cuGraphLaunch(executable, LEGACY).ok();
        assert_eq!(word(address), 7);

        let [a, b] = [first, last].map(|node| get(|out| cuGraphNodeGetToolsId(node, out)));
        assert_ne!(a, b);
        let file = std::env::temp_dir().join(format!("zluda-graph-{}", std::process::id()));
        cuGraphDebugDotPrint(graph, c_text(file.to_str().unwrap()).as_ptr(), 0).ok();
        let text = std::fs::read_to_string(&file).unwrap();
        std::fs::remove_file(file).unwrap();
        assert!(text.starts_with("digraph") && text.matches(" -> ").count() == 2, "{text}");
    });
}

#[test]
fn a_user_object_outlives_every_graph_and_launch_that_holds_it() {
    in_context(|| unsafe {
        let object = get(|out| cuUserObjectCreate(out, 9 as _, Some(note_call), 1, 1));
        let (graph, stream) = (graph(), stream());
        cuUserObjectRetain(object, 2).ok();
        cuUserObjectRelease(object, 2).ok();
        cuUserObjectRetain(object, 0).invalid();
        cuGraphRetainUserObject(graph, object, 1, 0).ok();
        cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE.0).ok();
        cuGraphReleaseUserObject(graph, object, 1).ok();
        let clone = get(|out| cuGraphClone(out, graph));
        cuGraphDestroy(graph).ok();
        let (executable, gate) = (instantiate(clone), Gate::close(stream));
        cuGraphDestroy(clone).ok();
        cuGraphLaunch(executable, stream).ok();
        cuGraphExecDestroy(executable).ok();
        std::thread::sleep(Duration::from_millis(50));
        assert!(take_calls().is_empty());
        drop(gate);
        while take_calls() != [9] {
            std::thread::sleep(Duration::from_millis(5));
        }
    });
}

#[test]
fn the_memory_of_graphs_is_counted() {
    Scenario::ours().in_context(|| unsafe {
        let (graph, mut block) =
            (graph(), CUDA_MEM_ALLOC_NODE_PARAMS { bytesize: 4096, ..Default::default() });
        (block.poolProps.allocType, block.poolProps.location) =
            (CU_MEM_ALLOCATION_TYPE_PINNED, device_location(0));
        cuGraphAddMemAllocNode(ignored(), graph, null(), 0, &mut block).ok();
        let usage = || {
            [CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH].map(|which| {
                get(|out: *mut u64| cuDeviceGetGraphMemAttribute(0, which, out.cast()))
            })
        };
        assert_eq!(usage(), [4096, 4096]);
        cuGraphDestroy(graph).ok();
        cuDeviceGraphMemTrim(0).ok();
        assert_eq!(usage(), [0, 4096]);
        cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, argument(&1_u64))
            .invalid();
        cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, argument(&0_u64)).ok();
        assert_eq!(usage(), [0, 0]);
    });
}
