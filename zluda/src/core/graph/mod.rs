//! Graphs.
//!
//! A graph holds [`Operation`]s, and a launch queues them one after another in an order that
//! keeps every edge. HIP's own graphs would not do: its capture lets 3D copies run instead of
//! recording them, and its update compares the number of edges but not where they lead.

pub mod capture;
pub mod executable;
pub mod memory;
pub mod user_object;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;
use zluda_common::{Handle, HandleTable};

use self::user_object::References;
use super::operation::Operation;
use super::stream::Hints;
use super::{Raw, unique_id};
use crate::error::{Error, Result, valid};

pub static GRAPHS: HandleTable<Graph> = HandleTable::new(b'g');
pub static NODES: HandleTable<NodeRef> = HandleTable::new(b'n');

/// Numbers a graph's nodes in the order that they were added. A clone keeps the numbers.
pub type NodeId = u32;

pub struct Graph {
    pub handle: Handle,
    pub id: u64,
    /// The id of the graph that it is a clone of.
    original: Option<u64>,
    /// Whether a node of another graph owns it.
    pub is_child: bool,
    pub objects: Mutex<References>,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    nodes: BTreeMap<NodeId, Node>,
    next_id: NodeId,
}

pub struct Node {
    pub handle: Handle,
    pub operation: Operation,
    dependencies: Vec<NodeId>,
    /// The array that the program was last given of pointers to a kernel's parameters.
    pub parameter_pointers: Vec<Raw<c_void>>,
    pub hints: Hints,
}

/// What a node's handle stands for.
pub struct NodeRef {
    pub graph: Arc<Graph>,
    pub id: NodeId,
}

impl Graph {
    pub fn create() -> Result<Arc<Self>> {
        Self::insert(None, false)
    }

    fn insert(original: Option<u64>, is_child: bool) -> Result<Arc<Self>> {
        let make = |handle| Self {
            handle,
            id: unique_id(),
            original,
            is_child,
            objects: Mutex::default(),
            contents: Mutex::default(),
        };
        Ok(GRAPHS.insert(make).ok_or(Error::OutOfMemory)?.1)
    }

    pub fn destroy(&self) {
        GRAPHS.remove(self.handle);
        *self.objects.lock() = References::default();
        let nodes = std::mem::take(&mut self.contents.lock().nodes);
        nodes.into_values().for_each(Node::destroy);
    }

    /// A copy that shares nothing that can change.
    pub fn duplicate(&self, as_child: bool) -> Result<Arc<Self>> {
        let clone = Self::insert(Some(self.id), as_child)?;
        *clone.objects.lock() = self.objects.lock().clone();
        let contents = self.contents.lock();
        let copy_node = |(id, node): (&NodeId, &Node)| {
            let operation = match &node.operation {
                Operation::Child(child) => Operation::Child(child.duplicate(true)?),
                Operation::Allocate(_) | Operation::Free(_) => return Err(Error::NotSupported),
                other => other.clone(),
            };
            let copy = clone.new_node(*id, operation, node.dependencies.clone())?;
            clone.contents.lock().nodes.insert(*id, Node { hints: node.hints.clone(), ..copy });
            Ok(())
        };
        contents.nodes.iter().try_for_each(copy_node).inspect_err(|_| clone.destroy())?;
        clone.contents.lock().next_id = contents.next_id;
        Ok(clone)
    }

    fn new_node(
        self: &Arc<Self>,
        id: NodeId,
        operation: Operation,
        dependencies: Vec<NodeId>,
    ) -> Result<Node> {
        let (handle, _) =
            NODES.insert(|_| NodeRef { graph: self.clone(), id }).ok_or(Error::OutOfMemory)?;
        Ok(Node {
            handle,
            operation,
            dependencies,
            parameter_pointers: Vec::new(),
            hints: Hints::new(),
        })
    }

    pub fn add(
        self: &Arc<Self>,
        operation: Operation,
        dependencies: Vec<NodeId>,
    ) -> Result<(NodeId, Handle)> {
        let mut contents = self.contents.lock();
        valid(dependencies.iter().all(|id| contents.nodes.contains_key(id)))?;
        let id = contents.next_id;
        contents.next_id = id.checked_add(1).ok_or(Error::OutOfMemory)?;
        let node = self.new_node(id, operation, dependencies)?;
        Ok((id, contents.nodes.entry(id).or_insert(node).handle))
    }

    /// The id of one of its own nodes.
    pub fn node_id(&self, handle: Handle) -> Result<NodeId> {
        let node = NODES.get(handle).filter(|node| node.graph.id == self.id);
        node.map(|node| node.id).ok_or(Error::InvalidValue)
    }

    /// The ids of distinct nodes of its own.
    pub fn node_ids(&self, handles: impl IntoIterator<Item = Handle>) -> Result<Vec<NodeId>> {
        let ids =
            handles.into_iter().map(|handle| self.node_id(handle)).collect::<Result<Vec<_>>>()?;
        let mut sorted = ids.clone();
        sorted.sort_unstable();
        valid(sorted.windows(2).all(|pair| pair[0] != pair[1])).map(|()| ids)
    }

    /// The handles of those of the nodes that still exist.
    pub fn handles(&self, ids: &[NodeId]) -> Vec<Handle> {
        let contents = self.contents.lock();
        ids.iter().filter_map(|id| Some(contents.nodes.get(id)?.handle)).collect()
    }

    /// The nodes whose list of dependencies `wanted` accepts.
    pub fn nodes_where(&self, wanted: impl Fn(&[NodeId]) -> bool) -> Vec<Handle> {
        let contents = self.contents.lock();
        contents
            .nodes
            .values()
            .filter(|node| wanted(&node.dependencies))
            .map(|node| node.handle)
            .collect()
    }

    /// Each edge, from the node that runs first.
    pub fn edges(&self) -> Vec<(Handle, Handle)> {
        let nodes = &self.contents.lock().nodes;
        let into = |to: &Node| {
            to.dependencies.iter().map(|from| (nodes[from].handle, to.handle)).collect::<Vec<_>>()
        };
        nodes.values().flat_map(into).collect()
    }

    /// Adds all of the edges or removes all of them. If one cannot be, nothing changes.
    pub fn set_edges(&self, edges: &[(NodeId, NodeId)], present: bool) -> Result {
        let nodes = &mut self.contents.lock().nodes;
        let mut changed = BTreeMap::new();
        for &(from, to) in edges {
            valid(from != to && nodes.contains_key(&from))?;
            let node = nodes.get(&to).ok_or(Error::InvalidValue)?;
            let dependencies = changed.entry(to).or_insert_with(|| node.dependencies.clone());
            valid(dependencies.contains(&from) != present)?;
            dependencies.retain(|other| *other != from);
            dependencies.extend(present.then_some(from));
        }
        for (id, dependencies) in changed {
            nodes.entry(id).and_modify(|node| node.dependencies = dependencies);
        }
        Ok(())
    }

    /// Whether each of `nodes` is one of `ends` or runs before one of them.
    fn all_lead_to(&self, nodes: &[NodeId], ends: &[NodeId]) -> bool {
        let contents = self.contents.lock();
        let (mut reached, mut pending) = (vec![false; contents.next_id as usize], ends.to_vec());
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut reached[id as usize], true) {
                pending.extend(contents.nodes.get(&id).iter().flat_map(|node| &node.dependencies));
            }
        }
        nodes.iter().all(|id| reached[*id as usize])
    }
}

impl Node {
    fn destroy(self) {
        NODES.remove(self.handle);
        self.operation.discard();
    }
}

impl Operation {
    /// Drops it together with the handles of a graph that it owns.
    pub fn discard(self) {
        if let Self::Child(child) = self {
            child.destroy();
        }
    }
}

impl NodeRef {
    pub fn with<T>(&self, action: impl FnOnce(&mut Node) -> Result<T>) -> Result<T> {
        action(self.graph.contents.lock().nodes.get_mut(&self.id).ok_or(Error::InvalidValue)?)
    }

    /// Gives the node other work of the same kind.
    pub fn replace(&self, mut operation: Operation) -> Result {
        let result = self.with(|node| {
            valid(node.operation.is_same_kind(&operation))?;
            operation.keep_attributes_of(&node.operation)?;
            std::mem::swap(&mut node.operation, &mut operation);
            Ok(())
        });
        operation.discard();
        result
    }

    pub fn destroy(&self) -> Result {
        let mut contents = self.graph.contents.lock();
        let node = contents.nodes.remove(&self.id).ok_or(Error::InvalidValue)?;
        for other in contents.nodes.values_mut() {
            other.dependencies.retain(|id| *id != self.id);
        }
        drop(contents);
        node.destroy();
        Ok(())
    }

    pub fn dependencies(&self) -> Result<Vec<Handle>> {
        Ok(self.graph.handles(&self.with(|node| Ok(node.dependencies.clone()))?))
    }

    pub fn dependents(&self) -> Vec<Handle> {
        self.graph.nodes_where(|dependencies| dependencies.contains(&self.id))
    }

    pub fn counterpart_in(&self, clone: &Graph) -> Result<Handle> {
        valid(clone.original == Some(self.graph.id))?;
        clone.handles(&[self.id]).pop().ok_or(Error::InvalidValue)
    }
}
