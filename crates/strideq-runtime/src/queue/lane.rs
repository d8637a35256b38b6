//! The scheduler behind a queue.
//!
//! Commands wait in a list. At most one thread at a time *advances* the lane: it starts the front
//! command, then the next, until the list is empty or the front must wait. It never blocks on a
//! dependency; it subscribes to that event and leaves, and the wake-up advances the lane again.
//!
//! Which thread advances depends on the front command:
//!
//! | Command | Runs on |
//! |---|---|
//! | small CPU work, or anything handed to a driver | whichever thread is there, usually the submitter |
//! | large CPU work | our rayon pool, entered by `spawn`, one command at a turn |
//! | a host task, which may block | the lane's helper thread, started on first need |
//!
//! Nothing in the pool ever blocks, and waiters never steal, so no number of threads deadlocks.
//! A driver is only given commands whose dependencies it already has, so what is *issued* finishes
//! without the host. Such commands are *retired*, in order, by whoever next waits or looks.
//!
//! No command runs, and no driver call blocks, under the lane's lock or an allocation's.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};
use strideq_ir::ReportFormat;

use super::event::{Events, Fault, Issued, KeepAlive, Outcome};
use super::report::Report;
use crate::backend::{Launch, Op, Ops, Signal, Stream, cpu};
use crate::{Backend, Device, Error, Event, Result, ensure, error};

/// The lane of events that no queue ran.
pub(super) const NO_LANE: u64 = 0;

/// The backlog at which a submitter waits for the device, so that a long loop takes bounded memory.
const MAX_BACKLOG: usize = 1024;

/// The issued commands that may pile up before the driver is asked which have finished.
const UNPOLLED: usize = 16;

/// The faults kept for `Queue::wait`. Later ones still mark their data.
const MAX_FAULTS: usize = 64;

type Task = Box<dyn FnOnce() + Send>;

pub(super) enum Work {
    Device {
        ops: Ops,
        small: bool,
    },
    /// A kernel, and how to read its reports if it has any.
    Launch(Box<Launch>, Option<Arc<ReportFormat>>),
    Host(Box<dyn FnOnce() -> Result<()> + Send>),
}

impl Work {
    /// Operations that move about `bytes`.
    pub fn ops(ops: Ops, bytes: usize) -> Self {
        Self::Device { ops, small: bytes <= cpu::SERIAL_BYTES }
    }
}

struct Command {
    event: Event,
    work: Work,
    /// What must come first, on top of the earlier commands of this lane.
    after: Events,
    /// The part of that work whose faults this inherits.
    sources: Events,
}

#[derive(Clone, Copy, PartialEq)]
enum Thread {
    Submitter,
    Pool,
    Helper,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Command>,
    /// Whether a thread is advancing the lane, or will be woken to.
    claimed: bool,
    /// CPU work that has started, and so will finish whatever else happens.
    running: Option<Event>,
    issued: VecDeque<Event>,
    last: Option<Event>,
    faults: VecDeque<Arc<Fault>>,
}

pub(super) struct Lane {
    pub id: u64,
    pub device: Device,
    profiling: bool,
    stream: OnceCell<Box<dyn Stream>>,
    helper: OnceCell<mpsc::Sender<Task>>,
    state: Mutex<State>,
}

thread_local! {
    /// The lane and sequence number of the host task that this thread is running.
    static HOST_TASK: Cell<Option<(u64, u64)>> = const { Cell::new(None) };
}

/// Refuses to let a host task wait for itself or for what follows it on its own lane.
pub(super) fn check_can_wait(lane: u64, sequence: u64) -> Result<()> {
    let behind = HOST_TASK.get().is_some_and(|task| task.0 == lane && task.1 <= sequence);
    ensure!(!behind, Deadlock, "a host task cannot wait for later work on its own queue");
    Ok(())
}

/// Turns a panic into an error.
pub(super) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let error = error!(Panicked, "queued work panicked: {}", text.unwrap_or("no message"));
        contain(|| drop(payload));
        Err(error)
    })
}

/// Runs the application's `Drop` or `Waker` code, whose panic must not stop a lane or cut a wait short.
pub(super) fn contain(work: impl FnOnce()) {
    // Dropping the payload could panic in turn.
    let _ = catch_unwind(AssertUnwindSafe(work)).map_err(std::mem::forget);
}

impl Lane {
    pub fn new(device: &Device, profiling: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(NO_LANE + 1);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            device: device.clone(),
            profiling,
            stream: OnceCell::new(),
            helper: OnceCell::new(),
            state: Mutex::default(),
        }
    }

    pub fn stream(&self) -> Result<&dyn Stream> {
        self.stream
            .get_or_try_init(|| self.device.0.driver.clone().new_stream(self.profiling))
            .map(Box::as_ref)
    }

    pub fn last(&self) -> Option<Event> {
        self.state.lock().last.clone()
    }

    pub fn take_fault(&self) -> Option<Error> {
        let mut state = self.state.lock();
        let mut faults = std::iter::from_fn(|| state.faults.pop_front());
        faults.find(|fault| !fault.reported.swap(true, Ordering::Relaxed)).map(|fault| fault.error.clone())
    }

    /// Appends a command. If the flag is set, the caller must [`start`](Self::start) the lane.
    pub fn enqueue(
        &self,
        work: Work,
        mut after: Events,
        sources: Events,
        keep_alive: KeepAlive,
    ) -> (Event, bool) {
        let mut state = self.state.lock();
        let sequence = state.last.as_ref().map_or(0, |last| last.sequence() + 1);
        let event = Event::new(self.id, sequence, self.profiling.then(Instant::now), keep_alive);
        let previous = state.last.replace(event.clone());
        match work {
            Work::Host(_) => after.extend(previous),
            _ => after.retain(|dependency| !dependency.shares_queue(&event)),
        }
        state.waiting.push_back(Command { event: event.clone(), work, after, sources });
        (event, !std::mem::replace(&mut state.claimed, true))
    }

    pub fn start(self: &Arc<Self>) {
        self.advance(Thread::Submitter);
    }

    /// Slows a submitter down to the device's pace.
    pub fn throttle(&self) {
        let state = self.state.lock();
        if state.waiting.len() < MAX_BACKLOG {
            return;
        }
        let (started, next) =
            (state.running.as_ref().or(state.issued.front()).cloned(), state.waiting[0].event.clone());
        drop(state);
        match started {
            Some(started) => started.block(),
            // What holds the lane up may be a host task that is waiting for this very thread.
            None => _ = next.wait_patiently(Duration::from_millis(1)),
        }
    }

    fn is_cpu(&self) -> bool {
        self.device.backend() == Backend::Cpu
    }

    fn advance(self: &Arc<Self>, here: Thread) {
        for started in 0.. {
            let mut state = self.state.lock();
            state.running = None;
            let Some(command) = state.waiting.pop_front() else {
                state.claimed = false;
                return;
            };
            let needed = match command.work {
                Work::Host(_) => Thread::Helper,
                Work::Device { small: false, .. } if self.is_cpu() => Thread::Pool,
                _ if here == Thread::Submitter && started > 0 => self.background(),
                _ => here,
            };
            // A submitter leaves other threads' commands, and a worker gives other lanes their turn.
            let must_leave = needed != here || (here == Thread::Pool && started > 0);
            drop(state);

            let blocker =
                command.after.iter().find(|dependency| !self.can_follow(&command.work, dependency)).cloned();
            if blocker.is_some() || must_leave {
                self.state.lock().waiting.push_front(command);
                match blocker {
                    Some(blocker) if blocker.subscribe(&Waker::from(self.clone())) => return,
                    Some(_) => continue,
                    None => return self.continue_on(needed),
                }
            }
            self.run(command);
        }
    }

    /// Whether `work` can start now as far as `dependency` goes.
    fn can_follow(&self, work: &Work, dependency: &Event) -> bool {
        dependency.is_done()
            || (!matches!(work, Work::Host(_)) && dependency.signal_on(&self.device).is_some())
    }

    fn background(&self) -> Thread {
        if self.is_cpu() { Thread::Pool } else { Thread::Helper }
    }

    fn continue_on(self: &Arc<Self>, thread: Thread) {
        let lane = self.clone();
        match thread {
            Thread::Pool => {
                // rayon favours a worker's own jobs, so the order of turns is kept here.
                static READY: Mutex<VecDeque<Arc<Lane>>> = Mutex::new(VecDeque::new());
                READY.lock().push_back(lane);
                cpu::spawn(move || {
                    let next = READY.lock().pop_front();
                    next.inspect(|lane| lane.advance(thread));
                });
            }
            _ => self.on_helper(Box::new(move || lane.advance(thread))),
        }
    }

    fn on_helper(&self, task: Task) {
        let helper = self.helper.get_or_try_init(|| {
            let (sender, tasks) = mpsc::channel::<Task>();
            let named = thread::Builder::new().name(format!("strideq-queue-{}", self.id));
            named.spawn(|| tasks.into_iter().for_each(|task| task())).map(|_| sender)
        });
        // With no thread to be had, blocking the caller is better than losing the work.
        match helper {
            Ok(helper) => helper.send(task).unwrap_or_else(|unsent| unsent.0()),
            Err(_) => task(),
        }
    }

    fn run(self: &Arc<Self>, Command { event, work, after, sources }: Command) {
        let start = self.profiling.then(Instant::now);
        let mut report = None;
        let issued = match (sources.iter().find_map(Event::fault), work) {
            (Some(inherited), work) => {
                contain(|| drop(work));
                Err(inherited.clone())
            }
            (None, Work::Host(task)) => {
                let outer = HOST_TASK.replace(Some((self.id, event.sequence())));
                let outcome = catch(task);
                HOST_TASK.set(outer);
                outcome.map(|()| None).map_err(Into::into)
            }
            (None, Work::Device { ops, .. }) => {
                if self.is_cpu() {
                    self.state.lock().running = Some(event.clone());
                }
                self.issue(ops, &after).map_err(Into::into)
            }
            (None, Work::Launch(launch, None)) => {
                self.issue(smallvec![Op::Launch(launch)], &after).map_err(Into::into)
            }
            // Attached only now, so that a command that waits or is skipped holds no slot.
            (None, Work::Launch(launch, Some(format))) => {
                let issued =
                    catch(|| Report::attach(&self.device, format, launch)).and_then(|(attached, ops)| {
                        report = Some(Arc::new(attached));
                        self.issue(ops, &after)
                    });
                issued.map_err(Into::into)
            }
        };
        match issued {
            Ok(None) => self.finish(&event, Ok(start.map(|start| [start, Instant::now()]))),
            Ok(Some(signal)) => {
                self.state.lock().issued.push_back(event.clone());
                // A log is large, so only a few may be in flight.
                let has_log = report.as_ref().is_some_and(|report| report.has_log());
                event.mark_issued(Issued { lane: self.clone(), signal, sources, report });
                self.retire_finished(if has_log { UNPOLLED } else { MAX_BACKLOG });
            }
            Err(fault) => {
                // Later work relies on this event to stand for everything that it was to follow.
                if let Ok(stream) = self.stream() {
                    stream.drain();
                }
                after.iter().for_each(Event::block);
                self.retire_through(event.sequence());
                self.finish(&event, Err(fault));
            }
        }
    }

    fn issue(&self, ops: Ops, after: &Events) -> Result<Option<Arc<dyn Signal>>> {
        let signals: SmallVec<[Arc<dyn Signal>; 2]> =
            after.iter().filter_map(|e| e.signal_on(&self.device)).collect();
        catch(|| self.stream()?.issue(ops, &signals))
    }

    fn finish(&self, event: &Event, outcome: Outcome) {
        event.finish(outcome, |fault| {
            let faults = &mut self.state.lock().faults;
            let is_new = !fault.reported.load(Ordering::Relaxed)
                && !faults.iter().any(|known| Arc::ptr_eq(known, fault));
            if is_new && faults.len() < MAX_FAULTS {
                faults.push_back(fault.clone());
            }
        });
    }

    /// Has the helper thread retire issued work up to `sequence`, which wakes its subscribers.
    pub fn watch(self: &Arc<Self>, sequence: u64) {
        let lane = self.clone();
        self.on_helper(Box::new(move || lane.retire_through(sequence)));
    }

    /// Waits for issued work up to `sequence` and sets its outcomes. Several threads may do so at once.
    pub fn retire_through(&self, sequence: u64) {
        loop {
            let front =
                self.state.lock().issued.front().filter(|event| event.sequence() <= sequence).cloned();
            let Some(event) = front else { return };
            if let Some(Issued { signal, sources, report, .. }) = event.issued() {
                let ended = signal.wait();
                sources.iter().for_each(Event::block);
                let inherited = sources.iter().find_map(Event::fault).cloned();
                let own = || {
                    ended?;
                    // SAFETY: the signal has fired without an error.
                    report.map_or(Ok(()), |report| unsafe { report.deliver() })?;
                    self.profiling.then(|| signal.times()).transpose()
                };
                self.finish(&event, inherited.map_or_else(|| own().map_err(Into::into), Err));
            }
            self.state.lock().issued.pop_front_if(|front| front.is_done());
        }
    }

    /// Retires what has finished, and waits for as much more as leaves `max_backlog` commands.
    fn retire_finished(&self, max_backlog: usize) {
        loop {
            let state = self.state.lock();
            let backlog = state.issued.len();
            let Some(oldest) = state.issued.front().filter(|_| backlog > UNPOLLED).cloned() else { return };
            drop(state);
            if backlog <= max_backlog && !oldest.has_run() {
                return;
            }
            self.retire_through(oldest.sequence());
        }
    }
}

impl Wake for Lane {
    fn wake(self: Arc<Self>) {
        self.continue_on(self.background());
    }
}
