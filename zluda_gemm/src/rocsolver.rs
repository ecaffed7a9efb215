//! Calling rocSOLVER from within submitted work.

use rocm_math_sys::rocsolver::Rocsolver;
use zluda_common::rocm;
use zluda_math::rocm::Library;
use zluda_math::{Element, Error, Result};

use crate::rocsolver_name::rocsolver_name;

/// Calls the counterpart, for the element in brackets, of the complex function that is named. This
/// is unsafe: the arguments must be the routine's. Each is evaluated twice.
#[macro_export]
macro_rules! rocsolver {
    ($session:ident[$element:expr].$function:ident($($argument:expr),* $(,)?)) => {
        $crate::rocsolver::functions($element).and_then(|functions| {
            $session.with_room(|handle| functions.$function(handle, $($argument),*))
        })
    };
}

const fn library<const LETTER: char>() -> Library<Rocsolver> {
    // SAFETY: the forms of a function differ only in what their pointers point to.
    unsafe {
        Library::new(&rocm::ROCSOLVER, |library| {
            Rocsolver::renamed(library, &|name| rocsolver_name(name, LETTER))
        })
    }
}

pub static ROCSOLVER: Library<Rocsolver> = library::<'z'>();

pub fn functions(element: Element) -> Result<&'static Rocsolver> {
    static OTHERS: [Library<Rocsolver>; 3] = [library::<'s'>(), library::<'d'>(), library::<'c'>()];
    match element {
        Element::F32 => OTHERS[0].get(),
        Element::F64 => OTHERS[1].get(),
        Element::ComplexF32 => OTHERS[2].get(),
        Element::ComplexF64 => ROCSOLVER.get(),
        _ => Err(Error::InvalidType),
    }
}
