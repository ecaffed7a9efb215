//! Works out a program's answer on the host, one statement at a time for all threads that reach it.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::expression::{Expression, Thread, Variable};
use crate::facts::{Fact, Facts, Notes};
use crate::grid::{Span, WARP_SIZE};
use crate::program::{
    Action, Branch, Collective, Critical, Leave, Means, Meeting, Members, Operation, Pattern,
    Program, Queue, Relay, RelayStyle, Site, Statement, Turns,
};

pub struct Solution {
    /// The statements that CUDA would not allow the threads that reach them, such as a barrier that
    /// some miss. They are no part of the program.
    pub dropped: BTreeSet<Site>,
    pub facts: Facts,
    pub input: Vec<u32>,
    pub output: Vec<u32>,
}

/// Threads by their numbers in the grid, in order.
type Threads = Vec<usize>;

/// Fails with a statement that is not allowed.
type Checked<T = ()> = Result<T, Site>;

struct Model<'a> {
    program: &'a Program,
    dropped: &'a BTreeSet<Site>,
    threads: Vec<Thread>,
    /// What each thread is skipping statements for.
    leaving: Vec<Option<Leave>>,
    notes: Notes,
    output: Vec<u32>,
}

pub fn solve(program: &Program) -> Solution {
    let mut dropped = BTreeSet::new();
    loop {
        let mut model = Model::new(program, &dropped);
        let all: Threads = (0..model.threads.len()).collect();
        if let Err(site) = model.body(&program.body, &all) {
            dropped.insert(site);
            continue;
        }
        let (Model { threads, notes, mut output, .. }, mut input) = (model, program.noise.clone());
        output.iter_mut().zip(threads).for_each(|(word, thread)| *word = thread.value);
        let facts = notes.express(&mut Rng::with_seed(program.spelling), &mut input);
        return Solution { dropped, facts, input, output };
    }
}

fn mix(x: u32, value: u32) -> u32 {
    x.rotate_left(5).wrapping_mul(0x9e37_79b1).wrapping_add(value)
}

fn require(site: Site, is_allowed: bool) -> Checked {
    if is_allowed { Ok(()) } else { Err(site) }
}

impl<'a> Model<'a> {
    fn new(program: &'a Program, dropped: &'a BTreeSet<Site>) -> Self {
        let Program { grid, parameter, .. } = *program;
        let thread = |(global, &value)| Thread {
            grid,
            parameter,
            global,
            counters: [0; 2],
            peers: 0,
            value,
        };
        let threads: Vec<_> = (0..grid.threads()).zip(&program.noise).map(thread).collect();
        let (leaving, output) =
            (vec![None; threads.len()], vec![0; program.sizes.output_words as _]);
        Self { program, dropped, threads, leaving, notes: Notes::default(), output }
    }

    fn evaluate(&self, expression: &Expression, thread: usize) -> u32 {
        expression.evaluate(&self.threads[thread], &self.program.noise)
    }

    fn value(&self, thread: usize) -> u32 {
        self.threads[thread].value
    }

    fn lane(&self, thread: usize) -> u32 {
        self.threads[thread].get(Variable::Lane)
    }

    fn mask(&self, threads: impl IntoIterator<Item = usize>) -> u32 {
        threads.into_iter().map(|thread| 1 << self.lane(thread)).sum()
    }

    fn mix(&mut self, thread: usize, value: u32) {
        self.threads[thread].value = mix(self.value(thread), value);
    }

    fn add(&mut self, word: u32, value: u32) {
        self.output[word as usize] = self.output[word as usize].wrapping_add(value);
    }

    fn note(&mut self, site: Site, fact: Fact, thread: usize, value: impl Into<u32>) {
        self.notes.note(site, fact, self.threads[thread], value.into());
    }

    /// Notes a source as an index in the array of the thread's block, or of the grid.
    fn note_source(&mut self, site: Site, span: Span, thread: usize, source: usize) {
        let position = if span == Span::Grid { Variable::Global } else { Variable::Thread };
        self.note(site, Fact::Source, thread, self.threads[source].get(position));
    }

    fn staying(&self, threads: &[usize]) -> Threads {
        threads.iter().copied().filter(|&thread| self.leaving[thread].is_none()).collect()
    }

    fn groups(&self, span: Span, threads: &[usize]) -> Vec<Threads> {
        let (number, mut groups) = (self.program.grid.group(span), BTreeMap::<_, Threads>::new());
        for &thread in threads {
            groups.entry(self.evaluate(&number, thread)).or_default().push(thread);
        }
        groups.into_values().collect()
    }

    /// The threads in the same span as this one that have not exited.
    fn living_beside(&self, span: Span, thread: usize) -> Threads {
        let number = self.program.grid.group(span);
        let is_beside = |other| self.evaluate(&number, other) == self.evaluate(&number, thread);
        let is_living = |other: usize| self.leaving[other] != Some(Leave::Exit);
        (0..self.threads.len()).filter(|&other| is_living(other) && is_beside(other)).collect()
    }

    /// The groups, each of which names itself with a mask, or else must be a whole block.
    fn gather(&mut self, site: Site, members: Members, threads: &[usize]) -> Checked<Vec<Threads>> {
        let groups = self.groups(members.span, threads);
        for group in &groups {
            let living = self.living_beside(members.span, group[0]);
            let Span::Lanes(lanes) = members.span else {
                require(site, living == *group)?;
                continue;
            };
            let span = u32::MAX >> (WARP_SIZE - lanes) << (self.lane(group[0]) / lanes * lanes);
            let absent = if members.names_absent { span & !self.mask(living) } else { 0 };
            let mask = self.mask(group.iter().copied()) | absent;
            group.iter().for_each(|&thread| self.note(site, Fact::Mask, thread, mask));
        }
        Ok(groups)
    }

    /// Tiles must divide their block, and have all their threads.
    fn require_tiles(&self, site: Site, span: Span, groups: &[Threads]) -> Checked {
        let Span::Lanes(lanes) = span else { return Ok(()) };
        let are_whole = groups.iter().all(|group| group.len() == lanes as usize);
        require(site, are_whole && self.program.grid.block_size().is_multiple_of(lanes))
    }

    /// With tickets, only the blocks before a thread's own are sure to run while it waits.
    fn require_running(&self, site: Site, waiter: usize, source: usize) -> Checked {
        let block = |thread: usize| self.threads[thread].get(Variable::Block);
        require(site, !self.program.takes_tickets || block(source) <= block(waiter))
    }

    fn body(&mut self, body: &[Statement], threads: &[usize]) -> Checked {
        body.iter().try_for_each(|statement| self.statement(statement, threads))
    }

    fn statement(&mut self, statement: &Statement, threads: &[usize]) -> Checked {
        let (site, threads) = (statement.site, &self.staying(threads));
        if self.dropped.contains(&site) {
            return Ok(());
        }
        match &statement.action {
            Action::Mix(value) => {
                threads.iter().for_each(|&it| self.mix(it, self.evaluate(value, it)))
            }
            Action::Branch(branch) => self.branch(site, branch, threads)?,
            Action::Loop { trips, body, .. } => self.repeat(site, trips, body, threads)?,
            Action::Leave { how, condition } => {
                for &thread in threads {
                    self.leaving[thread] = (self.evaluate(condition, thread) != 0).then_some(*how);
                }
            }
            Action::Call { body, .. } => self.body(body, threads)?,
            Action::Keep { count, body } => {
                self.body(body, threads)?;
                for thread in self.staying(threads) {
                    let kept = &self.program.noise[thread..][..*count as usize];
                    kept.iter().for_each(|&value| self.mix(thread, value));
                }
            }
            Action::Critical(critical) => self.critical(site, critical, threads)?,
            Action::Relay(relay) => self.relay(site, relay, threads)?,
            Action::Turns(turns) => self.turns(site, turns, threads)?,
            Action::Queue(queue) => self.queue(site, queue, threads)?,
            Action::Meeting(meeting) => self.meeting(site, meeting, threads)?,
            Action::Collective(collective) => self.collective(site, collective, threads)?,
            Action::Aggregate { total } => {
                threads.iter().for_each(|&it| self.add(*total, self.value(it)))
            }
        }
        Ok(())
    }

    fn branch(&mut self, site: Site, branch: &Branch, threads: &[usize]) -> Checked {
        let mut sides = vec![Threads::new(); branch.arms.len()];
        threads.iter().for_each(|&it| sides[self.evaluate(&branch.selector, it) as usize].push(it));
        let outside = self.threads.clone();
        if let Some(voters) = branch.ballot {
            self.gather(site, voters, threads)?;
            for peers in
                sides.iter().flat_map(|side| self.groups(voters.span, side)).collect::<Vec<_>>()
            {
                let mask = self.mask(peers.iter().copied());
                peers.iter().for_each(|&thread| self.threads[thread].peers = mask);
            }
        }
        for part in 0..=branch.meetings.len() {
            for (arm, side) in branch.arms.iter().zip(&sides) {
                self.body(&arm[part], side)?;
            }
            if let Some(meeting) = branch.meetings.get(part) {
                self.statement(meeting, threads)?;
            }
        }
        threads.iter().for_each(|&thread| self.threads[thread].peers = outside[thread].peers);
        Ok(())
    }

    fn repeat(
        &mut self,
        site: Site,
        trips: &Expression,
        body: &[Statement],
        threads: &[usize],
    ) -> Checked {
        let trips: Vec<_> = threads.iter().map(|&it| (it, self.evaluate(trips, it))).collect();
        let resume = |model: &mut Self, how| {
            for &thread in threads {
                model.leaving[thread].take_if(|leaving| *leaving == how);
            }
        };
        for counter in 0..trips.iter().map(|it| it.1).max().unwrap_or(0) {
            let inside: Threads = trips.iter().filter(|it| counter < it.1).map(|it| it.0).collect();
            inside.iter().for_each(|&thread| self.threads[thread].counters[site.loops] = counter);
            self.body(body, &inside)?;
            resume(self, Leave::Continue);
        }
        resume(self, Leave::Break);
        Ok(())
    }

    fn critical(&mut self, site: Site, critical: &Critical, threads: &[usize]) -> Checked {
        let (lock, groups) = (
            self.program.locks[critical.lock],
            match critical.holders.span {
                Span::THREAD => self.groups(Span::THREAD, threads),
                _ => self.gather(site, critical.holders, threads)?,
            },
        );
        for group in &groups {
            for &thread in group {
                self.note(site, Fact::IsFirst, thread, group.first() == Some(&thread));
                self.note(site, Fact::IsLast, thread, group.last() == Some(&thread));
            }
        }
        self.body(&critical.body, threads)?;
        let index =
            self.program.grid.group(lock.cells.span).then(lock.stripes, critical.stripe.clone());
        for &last in groups.iter().filter_map(|group| group.last()) {
            if self.evaluate(&critical.reads, last) == 0 {
                self.add(lock.totals + self.evaluate(&index, last), self.value(last));
            }
        }
        Ok(())
    }

    fn relay(&mut self, site: Site, relay: &Relay, threads: &[usize]) -> Checked {
        for group in self.groups(relay.flags.span, threads) {
            let source = |&rank: &usize| relay.pattern.source(rank, group.len());
            let mut ranks: Vec<_> = (0..group.len()).collect();
            ranks.sort_by_cached_key(|&rank| std::iter::successors(Some(rank), source).count());
            for rank in ranks {
                let (thread, source) = (group[rank], source(&rank).map(|rank| group[rank]));
                self.note(site, Fact::HasSource, thread, source.is_some());
                if let Some(source) = source {
                    self.require_running(site, thread, source)?;
                    self.note_source(site, relay.flags.span, thread, source);
                    self.mix(thread, self.value(source));
                } else if relay.style == RelayStyle::SourcesExit {
                    self.leaving[thread] = Some(Leave::Exit);
                }
            }
        }
        Ok(())
    }

    fn turns(&mut self, site: Site, turns: &Turns, threads: &[usize]) -> Checked {
        for mut group in self.groups(turns.counters.span, threads) {
            if turns.is_descending {
                group.reverse();
            }
            let mut word = 0;
            for (rank, &thread) in (0_u32..).zip(&group) {
                self.require_running(site, thread, group[0])?;
                self.note(site, Fact::Rank, thread, rank);
                self.mix(thread, word);
                word = self.value(thread);
            }
        }
        Ok(())
    }

    fn queue(&mut self, site: Site, queue: &Queue, threads: &[usize]) -> Checked {
        for group in self.groups(queue.laps.span, threads) {
            self.require_running(site, group[0], group[group.len() - 1])?;
            let (producers, consumers): (Threads, Threads) =
                group.iter().partition(|&&thread| self.evaluate(&queue.produces, thread) != 0);
            let each = if consumers.is_empty() { 0 } else { queue.items_each };
            for &thread in &producers {
                self.note(site, Fact::Count, thread, each);
                (0..each)
                    .for_each(|item| self.add(queue.total, mix(mix(self.value(thread), item), 0)));
            }
            let items = each * producers.len() as u32;
            for (rank, &thread) in (0..).zip(&consumers) {
                self.note(site, Fact::Count, thread, (items + rank) / consumers.len() as u32);
            }
        }
        Ok(())
    }

    fn meeting(&mut self, site: Site, meeting: &Meeting, threads: &[usize]) -> Checked {
        let span = meeting.members.span;
        let groups = match meeting.means {
            Means::Counter(..) | Means::Numbered(_) => self.groups(span, threads),
            _ => self.gather(site, meeting.members, threads)?,
        };
        match meeting.means {
            Means::CooperativeGroup => self.require_tiles(site, span, &groups)?,
            Means::Numbered(_) => {
                let warps = self.groups(Span::WARP, threads);
                require(site, warps.iter().all(|warp| warp.len() == WARP_SIZE as usize))?;
            }
            _ => {}
        }
        for group in groups {
            self.require_running(site, group[0], group[group.len() - 1])?;
            let values: Vec<_> = group.iter().map(|&thread| self.value(thread)).collect();
            for (rank, &thread) in group.iter().enumerate() {
                let source = partner(meeting.pattern, rank, group.len());
                self.note_source(site, span, thread, group[source]);
                match meeting.means {
                    Means::Intrinsic | Means::CooperativeGroup => {}
                    Means::Counting => self.mix(thread, values.iter().map(|it| it % 2).sum()),
                    _ => self.note(site, Fact::Count, thread, group.len() as u32),
                }
                if let Means::Latch(_) | Means::Barrier(_) = meeting.means {
                    self.note(site, Fact::IsFirst, thread, rank == 0);
                }
                self.mix(thread, values[source]);
            }
        }
        Ok(())
    }

    fn collective(&mut self, site: Site, collective: &Collective, threads: &[usize]) -> Checked {
        let Collective { members, operation, uses_tile } = *collective;
        let groups = self.gather(site, members, threads)?;
        if uses_tile {
            self.require_tiles(site, members.span, &groups)?;
        }
        for group in groups {
            let lanes: Vec<_> = group.iter().map(|&it| (self.lane(it), self.value(it))).collect();
            // A tile counts lanes from its own first.
            let origin = if uses_tile { lanes[0].0 } else { 0 };
            let values = || lanes.iter().map(|it| it.1);
            let read = |lane: u32| lanes.iter().find(|it| it.0 == lane).map(|it| it.1);
            let ballot = |is_for: &dyn Fn(u32) -> bool| -> u32 {
                lanes.iter().filter(|it| is_for(it.1)).map(|it| 1 << (it.0 - origin)).sum()
            };
            for (rank, (&thread, &(lane, value))) in group.iter().zip(&lanes).enumerate() {
                let result = match operation {
                    Operation::Shuffle(pattern) => {
                        let (source, value) = lanes[partner(pattern, rank, lanes.len())];
                        self.note(site, Fact::Source, thread, source - origin);
                        Some(value)
                    }
                    Operation::ShuffleXor(bits) => read(lane ^ bits),
                    Operation::ShuffleUp(distance) => lane.checked_sub(distance).and_then(read),
                    Operation::ShuffleDown(distance) => read(lane + distance),
                    Operation::Ballot => Some(ballot(&|it| it % 2 == 1)),
                    Operation::Any => Some(values().any(|it| it % 16 == 0).into()),
                    Operation::All => Some(values().all(|it| it % 16 != 0).into()),
                    Operation::MatchAny => Some(ballot(&|it| it % 4 == value % 4)),
                    Operation::MatchAll => {
                        Some(values().all(|it| (it % 16 == 0) == (value % 16 == 0)).into())
                    }
                    Operation::Sum => Some(values().fold(0, u32::wrapping_add)),
                    Operation::Minimum => values().min(),
                };
                self.note(site, Fact::HasSource, thread, result.is_some());
                result.into_iter().for_each(|result| self.mix(thread, result));
            }
        }
        Ok(())
    }
}

/// Where nobody waits for one thread alone, a thread that has no source takes the opposite rank.
fn partner(pattern: Pattern, rank: usize, count: usize) -> usize {
    pattern.source(rank, count).unwrap_or(count - 1 - rank)
}
