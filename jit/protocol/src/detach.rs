//! Keeps a compiler process out of the way of the program that it serves.

use std::io::{self, PipeReader};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The argument on which `zluda-jit` calls [`detach`] before it serves requests.
pub const DETACH_ARGUMENT: &str = "--detach";

/// How often to look for a program that ended while a fork of it keeps the connection open.
const PROGRAM_CHECK_MILLISECONDS: i32 = 500;

/// Continues in a process that is not a child of the calling program, and ends with that program.
///
/// A child would stall a program that waits for all its children, and its exit status would be
/// lost in one that ignores `SIGCHLD`. So the first process exits at once. It leaves a supervisor,
/// which kills the worker when standard input hangs up, and reports on standard error how a worker
/// died. Only the worker returns.
///
/// # Safety
///
/// The process has one thread, and owns no descriptor but the three standard ones.
pub unsafe fn detach() -> io::Result<()> {
    // SAFETY: these calls take no pointers. The caller guarantees that forking is sound, and that
    // the descriptors closed here were only inherited from the program.
    let program = unsafe {
        let program = libc::getppid();
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        if fork()? != 0 {
            libc::_exit(0);
        }
        // The terminal's Ctrl-C is for the program to handle.
        libc::setsid();
        program
    };
    let (worker_ended, held_by_worker) = io::pipe()?;
    // SAFETY: there is still one thread.
    let worker = unsafe { fork()? };
    if worker == 0 {
        std::mem::forget(held_by_worker);
        // SAFETY: the call takes no pointers.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
        return Ok(());
    }
    drop(held_by_worker);
    let died = wait_for_either_end(&worker_ended, program);
    let mut status = 0;
    // SAFETY: `worker` is our unreaped child, and `status` outlives the call.
    unsafe {
        if !died {
            libc::kill(worker, libc::SIGKILL);
        }
        libc::waitpid(worker, &mut status, 0);
    }
    if died && status != 0 {
        eprintln!("the process ended with {}", ExitStatus::from_raw(status));
    }
    std::process::exit(0)
}

/// # Safety
///
/// The process has one thread.
unsafe fn fork() -> io::Result<libc::pid_t> {
    // SAFETY: no other thread can hold a lock that the child would inherit.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(pid),
    }
}

/// Returns true when the worker ends, and false when the program ends or hangs up.
fn wait_for_either_end(worker_ended: &PipeReader, program: libc::pid_t) -> bool {
    let mut watched = [worker_ended.as_raw_fd(), libc::STDIN_FILENO].map(|fd| libc::pollfd {
        fd,
        events: libc::POLLRDHUP,
        revents: 0,
    });
    loop {
        // SAFETY: `watched` has two elements, and signal 0 only asks whether a process exists.
        let program_ended = unsafe {
            libc::poll(watched.as_mut_ptr(), 2, PROGRAM_CHECK_MILLISECONDS);
            libc::kill(program, 0) != 0
                && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH)
        };
        if watched[0].revents != 0 {
            return true;
        }
        if watched[1].revents != 0 || program_ended {
            return false;
        }
    }
}
