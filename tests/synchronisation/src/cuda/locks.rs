//! Locks and critical sections.

use super::waiting::Attempt;
use super::{Writer, scope, when};
use crate::expression::{Expression, Operator};
use crate::facts::Fact;
use crate::grid::Span;
use crate::program::{Critical, CriticalStyle, Lock, LockKind, Patience, Site};

/// A reader-writer lock counts its readers, up to this many.
const MOST_READERS: u32 = 100;
const WRITER: u32 = 255;

fn semaphore_type(lock: Lock) -> String {
    format!("Permits<{}, {}>", scope(lock.cells.span), lock.kind.permits())
}

/// How to take `lock`, and the statement that gives it back.
fn protocol(lock: Lock, patience: Patience) -> (Attempt, String) {
    let attempt = |test: &str, is_busy: &str| lock.cells.attempt("lock", test, is_busy);
    let count_below =
        |limit| format!("(seen = lock.load()) < {limit} && lock.cas(seen, seen + 1) == seen");
    let (attempt, release) = match lock.kind {
        LockKind::CompareAndSwap => (attempt("(seen = lock.cas(0, 1)) == 0", "true"), "store(0)"),
        LockKind::Exchange => (attempt("(seen = lock.exchange(-1)) == 0", "true"), "store(0)"),
        LockKind::TestFirst => {
            (attempt("(seen = lock.load()) == 0 && lock.exchange(1) == 0", "seen"), "store(0)")
        }
        LockKind::Ticket => {
            let mut attempt = lock.cells.reaches("lock", "ticket");
            attempt.start += "u32 ticket = atomicAdd(data + 1, 1);\n";
            (attempt, "store(lock.load() + 1)")
        }
        LockKind::Version => {
            let mut attempt = attempt(
                "(even = seen & ~1, (seen = lock.cas(even, even + 1)) == even)",
                "seen & 1",
            );
            attempt.start += "decltype(seen) even;\n";
            (attempt, "add(1)")
        }
        LockKind::ReaderWriter => {
            let test = format!(
                "reads ? {} : (seen = lock.cas(0, {WRITER})) == 0",
                count_below(MOST_READERS)
            );
            let is_busy = format!("!reads || seen >= {MOST_READERS}");
            (attempt(&test, &is_busy), &*format!("add(reads ? -1 : -{WRITER})"))
        }
        LockKind::Semaphore(permits) => {
            (attempt(&count_below(permits), &format!("seen >= {permits}")), "add(-1)")
        }
        LockKind::LibrarySemaphore(_) => {
            let test = match patience {
                Patience::Blocks | Patience::Spins => "lock->acquire(), true",
                _ => "lock->try_acquire()",
            };
            let attempt =
                Attempt { start: String::new(), test: test.into(), blocking: String::new() };
            return (attempt, "lock->release();\n".into());
        }
    };
    (attempt, format!("lock.fence();\nlock.{release};\n"))
}

/// What the holders do around a body, in ways that go wrong if others hold the lock as well.
struct Work {
    /// For all of them, before the body and after it.
    by_all: [&'static str; 2],
    /// For one of them, likewise.
    by_last: [String; 2],
}

impl Work {
    fn under(kind: LockKind) -> Self {
        const UPDATE: &str = "*total = data[0] = before + x;\n";
        const READ: &str = "u32 before = data[0];\n";
        match (kind, kind.permits()) {
            (LockKind::ReaderWriter, _) => Self {
                by_all: [READ, "if (reads) x += data[1] - before;\n"],
                by_last: [
                    "if (!reads) data[1] = before + 1;\n".into(),
                    format!("if (!reads) data[1] = {UPDATE}"),
                ],
            },
            (_, 1) => Self { by_all: [READ, ""], by_last: [String::new(), UPDATE.into()] },
            (_, permits) => Self {
                by_all: ["", ""],
                by_last: [
                    format!("if (atomicAdd(data, 1) >= {permits}) x++;\n"),
                    "atomicAdd(total, x);\natomicSub(data, 1);\n".into(),
                ],
            },
        }
    }
}

impl Writer<'_> {
    /// The variables for those of libcu++'s semaphores that `body` uses, and the statements that
    /// construct the ones in shared memory.
    pub fn library_semaphores(self, body: &str) -> (String, String) {
        let (grid, mut variables, mut constructors) =
            (self.program.grid, String::new(), String::new());
        for (number, &lock) in self.program.locks.iter().enumerate() {
            let (kind, span) = (semaphore_type(lock), lock.cells.span);
            if !body.contains(&format!("Semaphore{number}")) {
                continue;
            }
            variables += &format!("typedef {kind} Semaphore{number};\n");
            if lock.cells.array.is_shared {
                let count = grid.groups_in_block(span) * lock.stripes;
                let first = lock.cells.array.at(&format!("Semaphore{number}"), &0.into());
                constructors += &format!(
                    "if (THREAD == 0) for (u32 i = 0; i < {count}; i++) new ({first} + i) Semaphore{number};
                    __syncthreads();\n"
                );
            } else {
                let count = grid.groups(span) * lock.stripes;
                variables +=
                    &format!("__device__ Semaphore{number} semaphores{number}[{count}];\n");
            }
        }
        (variables, constructors)
    }

    /// Declares `lock`, `data`, `total` and `reads`.
    fn name_lock(self, critical: &Critical) -> String {
        let (number, lock) = (critical.lock, self.program.locks[critical.lock]);
        let striped = |group: Expression| group.then(lock.stripes, critical.stripe.clone());
        let [index, data] =
            [lock.cells.array, lock.data].map(|it| striped(self.group(it, lock.cells.span)));
        let semaphore = format!("Semaphore{number}");
        let mut text = match lock.kind {
            LockKind::LibrarySemaphore(_) if lock.cells.array.is_shared => {
                format!("{semaphore} *lock = {};\n", lock.cells.array.at(&semaphore, &index))
            }
            LockKind::LibrarySemaphore(_) => {
                format!("{semaphore} *lock = semaphores{number} + {index};\n")
            }
            _ => lock.cells.declare("lock", &index),
        };
        let data = lock.data.at("u32", &data.with(Operator::Multiply, 2));
        let total =
            striped(self.program.grid.group(lock.cells.span)).with(Operator::Add, lock.totals);
        text += &format!("u32 *data = {data}, *total = out + {total};\n");
        if lock.kind == LockKind::ReaderWriter {
            text += &format!("bool reads = {};\n", critical.reads);
        }
        text
    }

    pub fn critical(self, site: Site, critical: &Critical) -> String {
        let (lock, wait) = (self.program.locks[critical.lock], critical.wait);
        let (attempt, give_back) = protocol(lock, wait.patience);
        let fence =
            if let LockKind::LibrarySemaphore(_) = lock.kind { "" } else { "lock.fence();\n" };
        let take = wait.until(&attempt) + fence;
        let Work { by_all: [read, check], by_last: [begin, end] } = Work::under(lock.kind);
        let work = |it: Self| [read, &begin, &it.body(&critical.body), check, &end].concat();
        let section = || [fence, &work(self), &give_back].concat();
        let text = match &critical.style {
            CriticalStyle::Guarded => wait.guarding(&attempt, &section()),
            CriticalStyle::Fused => wait.fused(&attempt, &section()),
            CriticalStyle::Recursive { depth, level } => {
                let (enter, leave) = (self.lambda(|_| take), self.lambda(|_| give_back));
                format!(
                    "x = descend({depth}, {level}, x, {}, {enter}, {leave});\n",
                    self.lambda(work)
                )
            }
            CriticalStyle::Sequence { acquire, release } => {
                let (take, give_back) =
                    (self.through(acquire, |_| take), self.through(release, |_| give_back));
                if critical.holders.span == Span::THREAD {
                    take + &work(self) + &give_back
                } else {
                    // All are here before one takes the lock, so none of them is waiting for it.
                    let meet = self.synchronise(site, critical.holders);
                    let [first, last] = [Fact::IsFirst, Fact::IsLast].map(|it| self.fact(site, it));
                    let (take, begin) = (when(&first, &take), when(&last, &begin));
                    let (body, end) = (self.body(&critical.body), when(&last, &(end + &give_back)));
                    format!("{meet}{take}{meet}{read}{begin}{body}{check}{meet}{end}")
                }
            }
        };
        self.name_lock(critical) + &text
    }
}
