//! A program as a tree of statements.
//!
//! Each run of a statement is a job for the threads that reach it, and can finish once they all
//! have. All threads take their jobs in the order in which [`crate::model`] does them, so the
//! earliest unfinished job can always finish. A thread that holds a lock waits only for those that
//! hold it with it, and for locks that come later in [`Program::locks`].

use crate::expression::{Expression, Variable};
use crate::grid::{Grid, Span};

pub const MOST_TRIPS: u32 = 3;
/// Room for any of libcu++'s latches, barriers and semaphores.
pub const OBJECT_BYTES: u32 = 256;

pub type Body = Vec<Statement>;

pub struct Program {
    pub grid: Grid,
    /// Whether blocks number themselves as they start, and so need not be resident together.
    pub takes_tickets: bool,
    pub parameter: u32,
    /// The first words of the input. Each thread starts with one as its value.
    pub noise: Vec<u32>,
    pub locks: Vec<Lock>,
    pub body: Body,
    pub sizes: Sizes,
    /// Decides between spellings that mean the same.
    pub spelling: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub global_bytes: u32,
    pub shared_bytes: u32,
    /// Each thread's last value, and then the totals of locks, queues and the like.
    pub output_words: u32,
}

pub struct Statement {
    pub site: Site,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub number: u32,
    /// How many loops are around it.
    pub loops: usize,
}

impl Site {
    pub fn most_runs(self) -> u32 {
        MOST_TRIPS.pow(self.loops as u32)
    }

    /// Which run of the statement this is. Each has memory of its own.
    pub fn run(self) -> Expression {
        (0..self.loops).fold(0.into(), |run, depth| run.then(MOST_TRIPS, Variable::Counter(depth)))
    }
}

pub enum Action {
    /// Mixes this into the thread's value.
    Mix(Expression),
    Branch(Branch),
    Loop {
        trips: Expression,
        style: LoopStyle,
        body: Body,
    },
    Leave {
        how: Leave,
        condition: Expression,
    },
    Call {
        via: Via,
        body: Body,
    },
    /// Loads this many values before the body, and uses them after it.
    Keep {
        count: u32,
        body: Body,
    },
    Critical(Critical),
    Relay(Relay),
    Turns(Turns),
    Queue(Queue),
    Meeting(Meeting),
    Collective(Collective),
    /// Whichever lanes happen to be together add their values to this word of the output.
    Aggregate {
        total: u32,
    },
}

pub struct Branch {
    /// The number of the arm to take.
    pub selector: Expression,
    /// Each arm has a body before the first meeting, and one after each.
    pub arms: Vec<Vec<Body>>,
    /// Statements that every arm has a copy of, and that the threads of all arms do together.
    pub meetings: Vec<Statement>,
    /// Who first votes on a choice of two arms, to learn its [`Variable::Peers`].
    pub ballot: Option<Members>,
}

/// With all but the first, a number that depends on the thread shifts its iterations against
/// those of the others.
pub enum LoopStyle {
    Plain {
        is_unrolled: bool,
    },
    /// Idle iterations come first.
    Delayed(Expression),
    /// An inner loop does this many iterations and one more.
    Chunked(Expression),
    /// Idle levels of a recursion come first.
    Recursive(Expression),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Leave {
    Break,
    Continue,
    Exit,
}

/// Where a piece of code stands.
pub enum Via {
    Inline,
    Function,
    /// In one of two copies of a function, which this chooses.
    Pointer(Expression),
    /// At the bottom of a recursion of this depth.
    Recursion(Expression),
}

/// The threads that reach a statement, in groups, as a mask or a barrier names them.
#[derive(Clone, Copy)]
pub struct Members {
    pub span: Span,
    /// Whether a mask also names the lanes that have exited or never were.
    pub names_absent: bool,
    /// Whether all threads of a block would come to the same instruction.
    pub is_aligned: bool,
}

/// An array that starts as zeros.
#[derive(Clone, Copy)]
pub struct Array {
    pub is_shared: bool,
    pub offset: u32,
}

/// An array of atomics.
#[derive(Clone, Copy)]
pub struct Cells {
    pub array: Array,
    pub bits: u32,
    /// How far apart the threads that use one are.
    pub span: Span,
    pub access: Access,
    pub stores_by_exchange: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Volatile,
    /// Even a load is an atomic function.
    Functions,
    AtomicRef,
}

/// How a thread waits.
#[derive(Clone, Copy)]
pub struct Wait {
    pub patience: Patience,
    /// Whether each attempt is a call.
    pub is_called: bool,
}

/// What a thread does after a vain attempt.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Spins,
    BacksOff,
    CountsTries,
    WatchesClock,
    WatchesTimer,
    /// Leaves it to libcu++, if that is what it uses.
    Blocks,
}

/// A set of locks: `stripes` for each group of `cells.span`.
#[derive(Clone, Copy)]
pub struct Lock {
    pub kind: LockKind,
    pub cells: Cells,
    pub stripes: u32,
    /// The two words that each guards.
    pub data: Array,
    /// The words of the output with the sum of the values of each one's holders.
    pub totals: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LockKind {
    CompareAndSwap,
    Exchange,
    TestFirst,
    Ticket,
    Version,
    ReaderWriter,
    Semaphore(u32),
    LibrarySemaphore(u32),
}

impl LockKind {
    pub fn permits(self) -> u32 {
        match self {
            Self::Semaphore(permits) | Self::LibrarySemaphore(permits) => permits,
            _ => 1,
        }
    }
}

/// Each group of holders takes a lock, runs the body, and adds to the lock's total. A group's first
/// thread takes the lock, and its last gives it back.
pub struct Critical {
    pub lock: usize,
    pub holders: Members,
    pub stripe: Expression,
    /// Whether the holders only read, and so share the lock with other readers.
    pub reads: Expression,
    pub wait: Wait,
    pub style: CriticalStyle,
    pub body: Body,
}

pub enum CriticalStyle {
    Sequence {
        acquire: Via,
        release: Via,
    },
    /// The body is skipped by a thread that gave up.
    Guarded,
    /// The body is inside the loop that waits.
    Fused,
    /// One level of a recursion holds the lock while the deepest runs the body.
    Recursive {
        depth: Expression,
        level: Expression,
    },
}

/// Whom each thread of a group takes a value from, by their ranks. No such path has a cycle.
#[derive(Clone, Copy)]
pub enum Pattern {
    Previous(usize),
    Next(usize),
    First,
    Last,
    Parent,
    /// A chain of the odd ranks downwards, and then the even ones upwards.
    Zigzag,
}

impl Pattern {
    pub fn source(self, rank: usize, count: usize) -> Option<usize> {
        let source = match self {
            Self::Previous(distance) => rank.checked_sub(distance)?,
            Self::Next(distance) => rank + distance,
            Self::First => 0,
            Self::Last => count - 1,
            Self::Parent => rank / 2,
            Self::Zigzag if rank == 0 => 1,
            Self::Zigzag if rank % 2 == 1 => rank + 2,
            Self::Zigzag => rank - 2,
        };
        (source < count && source != rank).then_some(source)
    }
}

/// Each thread waits for its source's value, and then publishes its own.
pub struct Relay {
    pub flags: Cells,
    pub data: Array,
    pub pattern: Pattern,
    pub wait: Wait,
    pub style: RelayStyle,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RelayStyle {
    Sequence,
    /// Those that wait for nobody publish in a branch of their own.
    Sides {
        waiters_first: bool,
    },
    /// Those that wait for nobody publish and exit.
    SourcesExit,
    /// A thread publishes inside the loop that waits.
    Fused,
}

/// The threads of a group update one word, each when a counter has reached its rank.
pub struct Turns {
    pub counters: Cells,
    pub data: Array,
    pub is_descending: bool,
    pub wait: Wait,
}

/// A ring for each group, whose slots say which lap may use them next.
pub struct Queue {
    pub laps: Cells,
    pub data: Array,
    /// How many items each ring's producers, and its consumers, have started on.
    pub tickets: Array,
    pub capacity: u32,
    pub produces: Expression,
    pub items_each: u32,
    pub wait: Wait,
    /// The word of the output with the sum of the hashes of all items.
    pub total: u32,
}

/// Each thread stores its value, meets its group, and loads another's.
pub struct Meeting {
    pub members: Members,
    pub means: Means,
    pub data: Array,
    pub pattern: Pattern,
}

#[derive(Clone, Copy)]
pub enum Means {
    /// `__syncwarp`, `__syncthreads` or `barrier.sync`.
    Intrinsic,
    CooperativeGroup,
    /// A block's barrier that also counts the odd values.
    Counting,
    /// The barrier with this number, for some whole warps.
    Numbered(u32),
    Counter(Cells, Wait),
    Latch(Array),
    Barrier(Array),
}

pub struct Collective {
    pub members: Members,
    pub operation: Operation,
    /// Whether it is a method of a cooperative group's tile.
    pub uses_tile: bool,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Shuffle(Pattern),
    ShuffleXor(u32),
    ShuffleUp(u32),
    ShuffleDown(u32),
    Ballot,
    Any,
    All,
    MatchAny,
    MatchAll,
    Sum,
    Minimum,
}
