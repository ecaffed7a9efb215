//! Handles that stay safe to use when they are stale, foreign or of the wrong type.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::bias::{Bias, Entered};

/// A number that stands for an object and is never dereferenced. From the top: a byte that tables
/// leave zero, the table's kind, the slot's generation, the slot's index, and four zero bits as in
/// a pointer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// Tells one table's handles from those of every other, in any of our libraries.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum HandleKind {
    Link = 1,
    Context,
    Event,
    Function,
    Executable,
    Graph,
    Node,
    UserObject,
    Array,
    Mipmap,
    ImageReference,
    Library,
    Kernel,
    LogListener,
    PhysicalMemory,
    Pool,
    Module,
    Stream,
    Cublas,
    CublasXt,
    CublasLt,
    Cudnn,
    DnnActivation,
    DnnBackend,
    DnnConvolution,
    DnnCtcLoss,
    DnnDropout,
    DnnFilter,
    DnnLrn,
    DnnOpTensor,
    DnnPooling,
    DnnReduction,
    DnnRnn,
    DnnRnnData,
    DnnRnnPlan,
    DnnSpatialTransformer,
    DnnTensor,
    DnnTransform,
    CurandGenerator,
    FftwPlan,
    Cusparse,
    DenseMatrix,
    DenseVector,
    SparseMatrix,
    SparseVector,
    SparseProduct,
    SparseSum,
    TriangularSolve,
    MatrixProperties,
    SolverInfo,
    Cusolver,
    Communicator,
    Registration,
    CusolverSparse,
    SolverOptions,
    RefinementSettings,
    RefinementReport,
    JacobiSettings,
}

const INDEX_SHIFT: u32 = 4;
const INDEX_BITS: u32 = 24;
const GENERATION_SHIFT: u32 = INDEX_SHIFT + INDEX_BITS;
const KIND_SHIFT: u32 = 48;
const GENERATION_MASK: usize = (1 << KIND_SHIFT) - (1 << GENERATION_SHIFT);

impl Handle {
    pub fn pointer<T>(self) -> *mut T {
        std::ptr::without_provenance_mut(self.0)
    }

    /// Whether it looks like a handle of this kind, alive or not.
    pub fn is(self, kind: HandleKind) -> bool {
        self.0 >> KIND_SHIFT == kind as usize
    }

    fn index(self) -> usize {
        (self.0 >> INDEX_SHIFT) & ((1 << INDEX_BITS) - 1)
    }

    /// The next handle for the same slot.
    fn successor(self) -> Self {
        Self((self.0 & !GENERATION_MASK) | ((self.0 + (1 << GENERATION_SHIFT)) & GENERATION_MASK))
    }
}

impl<T> From<*mut T> for Handle {
    fn from(pointer: *mut T) -> Self {
        Self(pointer.addr())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

type Entry<T> = Option<(Handle, Arc<T>)>;

struct Slot<T> {
    /// Its thread reads the entry without the lock.
    bias: Bias,
    entry: RwLock<Entry<T>>,
}

impl<T> Slot<T> {
    fn change<R>(&self, change: impl FnOnce(&mut Entry<T>) -> R) -> R {
        // In this order, a borrower that is being waited for can still take the lock.
        let _suspension = self.bias.suspend();
        change(&mut self.entry.write())
    }

    #[inline(never)]
    fn lock_and_claim(&self) -> RwLockReadGuard<'_, Entry<T>> {
        self.bias.claim();
        // A borrower may look the object up again, even if a remover has begun to wait.
        self.entry.read_recursive()
    }
}

#[inline(always)]
fn object_of<T>(entry: &Entry<T>, handle: Handle) -> Option<&Arc<T>> {
    entry.as_ref().filter(|(live, _)| *live == handle).map(|(_, object)| object)
}

/// An object that cannot be removed while this lives.
pub struct Borrowed<'table, T> {
    object: *const Arc<T>,
    _hold: Hold<'table, T>,
}

enum Hold<'table, T> {
    ByBias { _entered: Entered<'table> },
    ByLock { _held: RwLockReadGuard<'table, Entry<T>> },
}

impl<T> Deref for Borrowed<'_, T> {
    type Target = Arc<T>;

    #[inline(always)]
    fn deref(&self) -> &Arc<T> {
        // SAFETY: the hold keeps the entry as it is.
        unsafe { &*self.object }
    }
}

/// The live objects of one type. A look-up locks only the object's own slot.
pub struct HandleTable<T> {
    kind: HandleKind,
    /// Chunk `n` has `2^n` slots, so that slots never move.
    chunks: [OnceLock<Box<[Slot<T>]>>; INDEX_BITS as usize],
    vacancies: Mutex<Vacancies>,
}

struct Vacancies {
    /// Oldest first, so that a generation comes round again as late as possible.
    released: VecDeque<Handle>,
    next_index: usize,
}

impl<T> HandleTable<T> {
    pub const fn new(kind: HandleKind) -> Self {
        Self {
            kind,
            chunks: [const { OnceLock::new() }; INDEX_BITS as usize],
            vacancies: Mutex::new(Vacancies { released: VecDeque::new(), next_index: 1 }),
        }
    }

    /// Adds the object that `make` builds around its handle. Fails when 16 million are alive.
    pub fn insert(&self, make: impl FnOnce(Handle) -> T) -> Option<(Handle, Arc<T>)> {
        let handle = self.vacancy()?;
        let entry = (handle, Arc::new(make(handle)));
        let chunk = handle.index().ilog2();
        let empty = |_| Slot { bias: Bias::default(), entry: RwLock::new(None) };
        self.chunks[chunk as usize].get_or_init(|| (0..1 << chunk).map(empty).collect());
        self.slot(handle)?.change(|vacant| *vacant = Some(entry.clone()));
        Some(entry)
    }

    pub fn get(&self, handle: impl Into<Handle>) -> Option<Arc<T>> {
        let handle = handle.into();
        object_of(&self.slot(handle)?.entry.read_recursive(), handle).cloned()
    }

    /// Cheaper than [`Self::get`], for frequent calls. Removing the object waits for the borrower,
    /// which therefore must not do that itself.
    #[inline(always)]
    pub fn borrow(&self, handle: impl Into<Handle>) -> Option<Borrowed<'_, T>> {
        let handle = handle.into();
        let slot = self.slot(handle)?;
        let hold = match slot.bias.enter() {
            Some(entered) => Hold::ByBias { _entered: entered },
            None => Hold::ByLock { _held: slot.lock_and_claim() },
        };
        // SAFETY: `Slot::change` waits for a hold of either kind.
        let object = object_of(unsafe { &*slot.entry.data_ptr() }, handle)?;
        Some(Borrowed { object, _hold: hold })
    }

    /// Makes the handle stale. Of several threads that remove one handle, one gets the object.
    pub fn remove(&self, handle: impl Into<Handle>) -> Option<Arc<T>> {
        let handle = handle.into();
        // A stale handle must not wait for a borrower of the slot's next object.
        let slot = self.slot(handle)?;
        object_of(&slot.entry.read_recursive(), handle)?;
        let (_, object) = slot.change(|entry| entry.take_if(|(live, _)| *live == handle))?;
        self.vacancies.lock().released.push_back(handle.successor());
        Some(object)
    }

    /// Every live object.
    pub fn entries(&self) -> Vec<(Handle, Arc<T>)> {
        let slots = self.chunks.iter().filter_map(OnceLock::get).flatten();
        slots.filter_map(|slot| slot.entry.read_recursive().clone()).collect()
    }

    /// Removes and returns the objects that `doomed` picks.
    pub fn remove_where(&self, doomed: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        let entries = self.entries().into_iter().filter(|(_, object)| doomed(object));
        entries.filter_map(|(handle, _)| self.remove(handle)).collect()
    }

    fn vacancy(&self) -> Option<Handle> {
        let mut vacancies = self.vacancies.lock();
        vacancies.released.pop_front().or_else(|| {
            let index = Some(vacancies.next_index).filter(|index| index >> INDEX_BITS == 0)?;
            vacancies.next_index += 1;
            Some(Handle((self.kind as usize) << KIND_SHIFT | index << INDEX_SHIFT))
        })
    }

    #[inline(always)]
    fn slot(&self, handle: Handle) -> Option<&Slot<T>> {
        let chunk = handle.index().checked_ilog2()?;
        self.chunks[chunk as usize].get()?.get(handle.index() - (1 << chunk))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_of_many_objects() {
        let table = HandleTable::new(HandleKind::Event);
        let handles: Vec<_> = (0..1000).map(|n| table.insert(|_| n).unwrap().0).collect();
        for (n, handle) in handles.into_iter().enumerate() {
            assert_eq!(table.get(handle).as_deref(), Some(&n));
        }
        assert_eq!(table.remove_where(|n| n % 4 == 0).len(), 250);
        assert_eq!(table.entries().len(), 750);
    }

    #[test]
    fn a_stale_handle_misses_the_next_object_in_its_slot() {
        let table = HandleTable::new(HandleKind::Event);
        let (old, _) = table.insert(|_| "old").unwrap();
        assert!(table.remove(old).is_some());
        let (new, _) = table.insert(|_| "new").unwrap();
        assert_eq!(old.index(), new.index());
        assert!(table.get(old).is_none() && table.remove(old).is_none());
        assert_eq!(table.get(new).as_deref(), Some(&"new"));
    }

    #[test]
    fn a_borrowed_object_is_removed_once_it_is_given_back() {
        let table = HandleTable::new(HandleKind::Event);
        // The first borrower of a slot takes its lock, and from then on has its bias.
        for _ in 0..2 {
            let (handle, _) = table.insert(|_| 7).unwrap();
            let borrowed = table.borrow(handle).unwrap();
            std::thread::scope(|scope| {
                let remover = scope.spawn(|| table.remove(handle));
                std::thread::sleep(std::time::Duration::from_millis(50));
                assert_eq!(table.get(handle).as_deref(), Some(&7));
                assert_eq!(**table.borrow(handle).unwrap(), 7);
                assert_eq!(table.entries().len(), 1);
                drop(borrowed);
                assert_eq!(remover.join().unwrap().as_deref(), Some(&7));
            });
        }
    }

    #[test]
    fn a_borrower_never_meets_a_removed_object() {
        use std::sync::atomic::Ordering::Relaxed;
        use std::sync::atomic::{AtomicBool, AtomicUsize};

        let (table, latest) = (HandleTable::new(HandleKind::Event), AtomicUsize::new(0));
        let borrow_until_the_end = || {
            while latest.load(Relaxed) != usize::MAX {
                let borrowed = table.borrow(Handle(latest.load(Relaxed)));
                assert!(borrowed.is_none_or(|is_removed| !AtomicBool::load(&is_removed, Relaxed)));
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(borrow_until_the_end);
            scope.spawn(borrow_until_the_end);
            for _ in 0..2000 {
                let (handle, _) = table.insert(|_| AtomicBool::new(false)).unwrap();
                latest.store(handle.0, Relaxed);
                (0..100).for_each(|_| std::hint::spin_loop());
                table.remove(handle).unwrap().store(true, Relaxed);
            }
            latest.store(usize::MAX, Relaxed);
        });
    }

    #[test]
    fn refuses_foreign_handles() {
        let (ours, theirs) =
            (HandleTable::new(HandleKind::Event), HandleTable::new(HandleKind::Stream));
        let (handle, _) = ours.insert(|_| ()).unwrap();
        let (foreign, _) = theirs.insert(|_| ()).unwrap();
        for bad in [foreign, Handle(0), Handle(16), Handle(handle.0 + 1), Handle(usize::MAX)] {
            assert!(ours.get(bad).is_none(), "{bad:?}");
        }
    }
}
