//! Building and running operation graphs, in the way of NVIDIA's frontend.

use super::convolution::workspace;
use super::prelude::*;

pub type Attribute = cudnnBackendAttributeName_t;

#[derive(Clone, Copy)]
pub struct Descriptor(pub cudnnBackendDescriptor_t);

impl Descriptor {
    pub fn new(kind: cudnnBackendDescriptorType_t) -> Self {
        Self(made(|out| unsafe { cudnnBackendCreateDescriptor(kind, out) }))
    }

    pub fn try_set<T>(
        self,
        attribute: Attribute,
        kind: cudnnBackendAttributeType_t,
        values: &[T],
    ) -> cudnnStatus_t {
        unsafe {
            cudnnBackendSetAttribute(
                self.0,
                attribute,
                kind,
                values.len() as i64,
                values.as_ptr().cast(),
            )
        }
    }

    #[track_caller]
    pub fn set<T>(
        self,
        attribute: Attribute,
        kind: cudnnBackendAttributeType_t,
        values: &[T],
    ) -> Self {
        done(self.try_set(attribute, kind, values));
        self
    }

    #[track_caller]
    pub fn integers(self, attribute: Attribute, values: &[usize]) -> Self {
        self.set(attribute, CUDNN_TYPE_INT64, values)
    }

    #[track_caller]
    pub fn parts(self, parts: &[(Attribute, Self)]) -> Self {
        parts
            .iter()
            .fold(self, |it, (name, part)| it.set(*name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &[part.0]))
    }

    pub fn try_finalize(self) -> cudnnStatus_t {
        unsafe { cudnnBackendFinalize(self.0) }
    }

    #[track_caller]
    pub fn finalized(self) -> Self {
        done(self.try_finalize());
        self
    }

    /// Writes over `room`, and gives as much of it as was written.
    #[track_caller]
    pub fn get<T>(
        self,
        attribute: Attribute,
        kind: cudnnBackendAttributeType_t,
        mut room: Vec<T>,
    ) -> Vec<T> {
        let (length, array) = (room.len() as i64, room.as_mut_ptr().cast());
        let count = made(|out| unsafe {
            cudnnBackendGetAttribute(self.0, attribute, kind, length, out, array)
        });
        room.truncate(count as usize);
        room
    }

    /// Asks for their number first.
    pub fn get_all<T>(
        self,
        attribute: Attribute,
        kind: cudnnBackendAttributeType_t,
        make: impl Fn() -> T,
    ) -> Vec<T> {
        let count = made(|out| unsafe {
            cudnnBackendGetAttribute(self.0, attribute, kind, 0, out, null_mut())
        });
        self.get(attribute, kind, (0..count).map(|_| make()).collect())
    }
}

pub struct Graph {
    pub handle: cudnnHandle_t,
    pub operations: Vec<Descriptor>,
    /// The identifiers and the data of the tensors that are not virtual.
    data: Vec<(usize, *mut c_void)>,
    last_id: usize,
}

impl Graph {
    pub fn new(handle: cudnnHandle_t) -> Self {
        Self { handle, operations: Vec::new(), data: Vec::new(), last_id: 0 }
    }

    fn describe(
        &mut self,
        kind: cudnnDataType_t,
        lengths: &[usize],
        strides: &[usize],
    ) -> Descriptor {
        self.last_id += 1;
        Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
            .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &[kind])
            .integers(CUDNN_ATTR_TENSOR_DIMENSIONS, lengths)
            .integers(CUDNN_ATTR_TENSOR_STRIDES, strides)
            .integers(CUDNN_ATTR_TENSOR_UNIQUE_ID, &[self.last_id])
            .integers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &[16])
    }

    pub fn tensor(&mut self, stored: &Stored) -> Descriptor {
        let tensor = self.describe(stored.kind, &stored.lengths, &stored.strides);
        self.data.push((self.last_id, stored.data));
        tensor.finalized()
    }

    /// A virtual tensor that is laid out like this one.
    pub fn between(&mut self, kind: cudnnDataType_t, like: &Stored) -> Descriptor {
        let tensor = self.describe(kind, &like.lengths, &like.strides);
        tensor.set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, &[true]).finalized()
    }

    /// A float that is passed by value.
    pub fn value(&mut self, rank: usize, value: f64) -> Descriptor {
        let tensor = self.describe(CUDNN_DATA_FLOAT, &vec![1; rank], &vec![1; rank]);
        self.data.push((self.last_id, factor(CUDNN_DATA_FLOAT, value).cast_mut()));
        tensor.set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, &[true]).finalized()
    }

    #[track_caller]
    pub fn add(&mut self, operation: Descriptor) {
        self.operations.push(operation.finalized());
    }

    pub fn described(&self) -> Descriptor {
        let operations = Vec::from_iter(self.operations.iter().map(|it| it.0));
        Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
            .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, &operations)
            .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, &[self.handle])
    }

    pub fn new_plan(&self) -> Descriptor {
        let plan = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
        plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, &[self.handle])
    }

    /// The first that can be made from what a heuristic suggests, or else from the fallbacks.
    pub fn plan(&self, mode: cudnnBackendHeurMode_t) -> Descriptor {
        let graph = self.described().finalized();
        let suggestions = |mode| {
            let heuristic = Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                .parts(&[(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)])
                .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &[mode]);
            let make = || Descriptor::new(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).0;
            let is_ready = heuristic.try_finalize() == CUDNN_STATUS_SUCCESS;
            is_ready.then(|| {
                heuristic.get_all(
                    CUDNN_ATTR_ENGINEHEUR_RESULTS,
                    CUDNN_TYPE_BACKEND_DESCRIPTOR,
                    make,
                )
            })
        };
        let configurations =
            [mode, CUDNN_HEUR_MODE_FALLBACK].into_iter().filter_map(suggestions).flatten();
        let mut plans = configurations.map(|it| {
            self.new_plan().parts(&[(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, Descriptor(it))])
        });
        let plan = plans.find(|plan| plan.try_finalize() == CUDNN_STATUS_SUCCESS).expect("no plan");
        done(unsafe { cudnnBackendDestroyDescriptor(graph.0) });
        plan
    }

    pub fn execute(&self, plan: Descriptor) -> cudnnStatus_t {
        let ((ids, pointers), (room, bytes)): ((Vec<_>, Vec<_>), _) =
            (self.data.iter().copied().unzip(), workspace());
        assert!(
            plan.get(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, vec![usize::MAX])
                [0]
                <= bytes
        );
        let pack = Descriptor::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
            .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, &pointers)
            .integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &ids)
            .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, &[room]);
        unsafe { cudnnBackendExecute(self.handle, plan.0, pack.finalized().0) }
    }

    #[track_caller]
    pub fn run(&self) {
        done(self.execute(self.plan(CUDNN_HEUR_MODE_A)));
    }

    /// Leaves out the data of the tensor that was added last.
    pub fn forget_data(&mut self) {
        self.data.pop();
    }

    /// `function` is from [`pointwise`].
    #[track_caller]
    pub fn apply(&mut self, function: Descriptor, inputs: &[Descriptor], output: Descriptor) {
        let names = [
            CUDNN_ATTR_OPERATION_POINTWISE_XDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
            CUDNN_ATTR_OPERATION_POINTWISE_TDESC,
        ];
        let operation = Descriptor::new(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR).parts(&[
            (CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalized()),
            (CUDNN_ATTR_OPERATION_POINTWISE_YDESC, output),
        ]);
        self.add(operation.parts(&Vec::from_iter(names.into_iter().zip(inputs.iter().copied()))));
    }
}

/// A pointwise descriptor that can still be changed.
pub fn pointwise(mode: cudnnPointwiseMode_t) -> Descriptor {
    let is_logical =
        (CUDNN_POINTWISE_LOGICAL_AND.0..=CUDNN_POINTWISE_LOGICAL_NOT.0).contains(&mode.0);
    let precision = if is_logical { CUDNN_DATA_BOOLEAN } else { CUDNN_DATA_FLOAT };
    Descriptor::new(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, &[mode])
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, &[precision])
}
