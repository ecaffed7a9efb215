//! Each thread's stack of contexts.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use zluda_common::Handle;

use super::context::{CONTEXTS, Context};
use crate::error::{Error, Result};

thread_local! {
    // The top has no destructor, so that it still stands when exit handlers run.
    static TOP: Cell<Option<Handle>> = const { Cell::new(None) };
    static BELOW: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

pub fn handle() -> Option<Handle> {
    TOP.get()
}

/// The current context, which may be a primary one that nobody has retained.
#[inline]
pub fn context() -> Result<Arc<Context>> {
    CONTEXTS.get(handle().ok_or(Error::InvalidContext)?).ok_or(Error::ContextIsDestroyed)
}

/// The current context, ready for work.
#[inline]
pub fn entered() -> Result<Arc<Context>> {
    let context = context()?;
    context.enter()?;
    Ok(context)
}

pub fn replace(context: &Context) {
    TOP.set(Some(context.handle));
}

pub fn push(context: &Context) {
    if let Some(previous) = TOP.replace(Some(context.handle)) {
        // This fails only while the thread ends.
        let _ = BELOW.try_with(|below| below.borrow_mut().push(previous));
    }
}

pub fn pop() -> Option<Handle> {
    TOP.replace(BELOW.try_with(|below| below.borrow_mut().pop()).ok().flatten())
}
