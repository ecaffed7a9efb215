//! Finds the block at an address, in whichever code object holds it.

use crate::block::{Block, Variant};
use crate::{Access, Code, FaultKind, Host};
use std::ptr::NonNull;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

/// The code that a dispatch has reached. Never shrinks, so its blocks live as long as it does.
pub struct Program {
    first: Arc<Code>,
    others: Mutex<Vec<Arc<Code>>>,
}

impl Program {
    pub fn new(first: Arc<Code>) -> Self {
        Self { first, others: Mutex::default() }
    }

    fn code(&self, host: &dyn Host, pc: u64) -> Result<&Code, FaultKind> {
        if self.first.contains(pc) {
            return Ok(&self.first);
        }
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        let code = match others.iter().find(|code| code.contains(pc)) {
            Some(code) => Arc::as_ptr(code),
            None => {
                let code = host.code(pc).filter(|code| code.contains(pc));
                let code =
                    code.ok_or(FaultKind::Memory { address: pc, access: Access::Execute })?;
                Arc::as_ptr(others.push_mut(code))
            }
        };
        // SAFETY: `others` keeps the code, at a fixed address, until `self` is dropped.
        Ok(unsafe { &*code })
    }
}

/// Where a wave will resume. It may be followed only while its `Program` lives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position(NonNull<Block>);

// SAFETY: it stands for a shared reference to a block, which is `Sync`.
unsafe impl Send for Position {}

impl Position {
    pub fn new(block: &Block) -> Self {
        Self(block.into())
    }
}

const RECENT: usize = 64;

/// One thread's way into a program.
pub struct Finder<'a> {
    program: &'a Program,
    host: &'a dyn Host,
    /// Spares calls and returns the locks.
    recent: [Option<(u64, Variant, &'a Block)>; RECENT],
}

impl<'a> Finder<'a> {
    pub fn new(program: &'a Program, host: &'a dyn Host) -> Self {
        Self { program, host, recent: [None; RECENT] }
    }

    pub fn find(&mut self, pc: u64, variant: Variant) -> Result<&'a Block, FaultKind> {
        let pc = pc & !3;
        let recent = &mut self.recent[((pc / 4) ^ (pc / 256)) as usize % RECENT];
        match *recent {
            Some((address, known, block)) if address == pc && known == variant => Ok(block),
            _ => {
                let block = self.program.code(self.host, pc)?.block(pc, variant);
                *recent = Some((pc, variant, block));
                Ok(block)
            }
        }
    }

    /// The block at `pc`, which is the end of `from` or, if `taken`, its branch's target.
    #[inline(always)]
    pub fn follow(
        &mut self,
        from: &'a Block,
        taken: bool,
        pc: u64,
    ) -> Result<&'a Block, FaultKind> {
        // SAFETY: a link points into the code that owns `from`.
        match unsafe { from.links[usize::from(taken)].load(Ordering::Acquire).as_ref() } {
            Some(block) => Ok(block),
            None => self.link(from, taken, pc),
        }
    }

    #[cold]
    fn link(&mut self, from: &'a Block, taken: bool, pc: u64) -> Result<&'a Block, FaultKind> {
        let block = self.find(pc, from.variant)?;
        if self.program.code(self.host, from.start)?.contains(pc) {
            from.links[usize::from(taken)]
                .store(std::ptr::from_ref(block).cast_mut(), Ordering::Release);
        }
        Ok(block)
    }

    /// # Safety
    /// `position` must come from a block of this finder's program.
    pub unsafe fn resume(&self, position: Position) -> &'a Block {
        // SAFETY: the program outlives `'a`, and so does the block.
        unsafe { position.0.as_ref() }
    }
}
