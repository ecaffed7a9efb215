//! A transform in one direction and placement: rocFFT's plan, and the copies around it.

use hip_sys::hipStream_t;
use zluda_bridge::Context;

use crate::error::Result;
use crate::layout;
use crate::rocfft::{self, Direction};
use crate::transform::{Route, Transform};

pub struct Pipeline {
    context: Context,
    pub route: Route,
    core: rocfft::Plan,
}

impl Pipeline {
    pub fn new(
        context: &Context,
        transform: &Transform,
        route: Route,
        direction: Direction,
    ) -> Result<Self> {
        let core = rocfft::Plan::new(context, transform, &route, direction)?;
        Ok(Self { context: *context, route, core })
    }

    /// The work area holds the staged input, the staged output, and then rocFFT's own.
    pub fn work_size(&self) -> usize {
        self.route.staging_size() + self.core.work_size
    }

    /// # Safety
    /// `stream` must be that of submitted work, and each address must be of an array of its size.
    pub unsafe fn run(&self, stream: hipStream_t, [input, output, work]: [u64; 3]) -> Result {
        let Route { input: from, output: to, .. } = &self.route;
        let staged_output = work + from.staging_size() as u64;
        let inner_input = if from.staged.is_some() { work } else { input };
        let inner_output = if to.staged.is_some() { staged_output } else { output };
        let inner_work = staged_output + to.staging_size() as u64;
        // SAFETY: the caller vouches for the stream and the arrays.
        unsafe {
            if let Some(staged) = &from.staged {
                layout::copy(&self.context, stream, (input, &from.given), (inner_input, staged))?;
            }
            self.core.execute(stream, [inner_input, inner_output, inner_work])?;
            if let Some(staged) = &to.staged {
                layout::copy(&self.context, stream, (inner_output, staged), (output, &to.given))?;
            }
        }
        Ok(())
    }
}
