//! `fence` and `membar`.

use super::Decoder;
use super::memory::SCOPES;
use crate::diagnostic::Result;
use crate::ir::{Op, Ordering, Scope};

const ACQUIRE: (&str, Ordering) = (".acquire", Ordering::Acquire);
const RELEASE: (&str, Ordering) = (".release", Ordering::Release);

/// The modifiers that limit a fence to some operations, each with the ordering that it needs. Such
/// a fence is given in full.
const RESTRICTIONS: &[(&str, (&str, Ordering))] = &[
    (".mbarrier_init", RELEASE),
    (".sync_restrict::shared::cta", RELEASE),
    (".sync_restrict::shared::cluster", ACQUIRE),
];

impl Decoder<'_, '_> {
    pub(super) fn fence(&mut self) -> Result<Op> {
        self.operands::<0>()?;
        let form = &mut self.form;
        let is_proxy = form.flag(".proxy");
        let (ordering, scope) = if is_proxy && !form.flag(".async::generic") {
            // Asynchronous copies are ordinary accesses here. An alias needs caches emptied, as they
            // may go by virtual address.
            let scope = form.one_of(&[(".alias", Scope::Gpu), (".async", Scope::Cta)])?;
            if scope == Scope::Cta && form.opcode == "fence" {
                form.any(&[".global", ".shared", ".shared::cta", ".shared::cluster"]);
            }
            (Ordering::AcquireRelease, scope)
        } else if form.opcode == "membar" {
            let levels = [(".cta", Scope::Cta), (".gl", Scope::Gpu), (".sys", Scope::System)];
            (Ordering::SequentiallyConsistent, form.one_of(&levels)?)
        } else if let Some(needed) = form.choice(RESTRICTIONS) {
            (form.one_of(&[needed])?, form.one_of(&[(".cluster", Scope::Cluster)])?)
        } else {
            let orderings = [
                (".sc", Ordering::SequentiallyConsistent),
                (".acq_rel", Ordering::AcquireRelease),
                ACQUIRE,
                RELEASE,
            ];
            (form.choice(&orderings).unwrap_or(Ordering::AcquireRelease), form.one_of(SCOPES)?)
        };
        Ok(Op::Fence { ordering, scope })
    }
}
