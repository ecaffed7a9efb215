//! The machine code that one of NVIDIA's GPUs would run in place of the PTX.

use super::fatbin::{self, EntryKind};
use super::{Container, Image, Payload, cubin};

/// A kernel that only returns is padded to this size at most.
const EMPTY_KERNEL_BYTES: u64 = 256;

/// It stays packed until a question is asked of it.
#[derive(Debug)]
pub struct NativeCode(Vec<Payload<'static>>);

impl NativeCode {
    /// The cubins that run at this capability, and were not made from the PTX that it gets here.
    pub fn of(image: &Image, capability: u32) -> Self {
        Self(match &image.0 {
            Container::Fatbin { entries, .. } => {
                let [cubin, ptx] = [EntryKind::Cubin, EntryKind::Ptx]
                    .map(|it| fatbin::best(entries, it, capability));
                let runs = |sm| sm <= capability && sm / 10 == capability / 10;
                let cubin =
                    cubin.filter(|it| runs(it.sm) && ptx.is_some_and(|ptx| ptx.sm != it.sm));
                Vec::from_iter(cubin.map(|entry| entry.payload.clone().into_owned()))
            }
            Container::DeviceLinked(objects) => {
                objects.iter().flat_map(|object| Self::of(object, capability).0).collect()
            }
            Container::Text(_) | Container::Cubin(_) => Vec::new(),
        })
    }

    /// Whether the kernel is too large there to be empty.
    pub fn has_work_in(&self, kernel: &str) -> bool {
        let size = |payload: &Payload| cubin::code_size(&payload.unpack().ok()?, kernel).ok()?;
        self.0.iter().filter_map(size).any(|bytes| bytes > EMPTY_KERNEL_BYTES)
    }
}
