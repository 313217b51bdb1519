//! One run: actors that pause at each store call, and the steps that a campaign takes with them.

use crate::consumer;
use crate::workloads::Workload;
use crate::world::{Medium, world};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use onceward_core::store::Fault;
use onceward_core::{Code, Kind, Result};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// No job of a workload needs as many store calls, so one that makes more does not end.
const MOST_CALLS: usize = 20_000;

/// What goes wrong with a store call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// The process dies, and what it had written stays in the cache.
    Kill,
    /// All processes die, and the disk keeps what it pleases.
    PowerCut,
    /// The call fails and does nothing. A write to a file does half, and a sync drops its pages.
    Refusal(Fault),
    /// It is carried out, and its outcome is unknown.
    LostReply,
    /// Its outcome is unknown, and it is carried out later or never.
    Late,
}

pub const MISHAPS: [Mishap; 9] = [
    Mishap::Kill,
    Mishap::PowerCut,
    Mishap::LostReply,
    Mishap::Late,
    Mishap::Refusal(Fault::Transient),
    Mishap::Refusal(Fault::NoSpace),
    Mishap::Refusal(Fault::Denied),
    Mishap::Refusal(Fault::ReadOnly),
    Mishap::Refusal(Fault::Failed),
];

type Pauser = Yielder<Option<Mishap>, ()>;

thread_local! {
    /// That of the actor whose turn it is; null outside all actors.
    static PAUSER: Cell<*const Pauser> = const { Cell::new(std::ptr::null()) };
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
    pub static TRACES: Cell<bool> = const { Cell::new(false) };
    /// What the actor whose turn it is knows of itself.
    pub static SELF: Cell<Standing> = Cell::default();
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// One of its calls was made to fail.
    pub is_disturbed: bool,
    /// Something else has happened since it started.
    pub is_overlapped: bool,
    /// Its worker has taken up where the last one stopped.
    pub has_recovered: bool,
}

/// A run that panicked has left its actor's turn open.
pub fn forget_actor() {
    PAUSER.set(std::ptr::null());
    SELF.take();
}

pub fn mark_recovered() {
    SELF.set(Standing { has_recovered: true, ..SELF.get() });
}

pub fn trace(line: std::fmt::Arguments<'_>) {
    if TRACES.get() {
        println!("{line}");
    }
}

/// Gives the turn back before a store call. Outside an actor, every call just works.
pub fn pause(call: &str, name: &str) -> Option<Mishap> {
    let pauser = PAUSER.replace(std::ptr::null());
    // SAFETY: only the running coroutine sets it, to its own yielder, and it clears it before it stops.
    let mishap = unsafe { pauser.as_ref() }?.suspend(());
    PAUSER.set(pauser);
    if TRACES.get() && mishap != Some(Mishap::Kill) {
        let outcome = mishap.map(|mishap| format!("  <- {mishap:?}")).unwrap_or_default();
        println!("actor {}: {call} {name}{outcome}", world(|world| world.actor));
    }
    mishap
}

pub struct Actor {
    pub id: usize,
    pub is_worker: bool,
    pub standing: Standing,
    pub calls: usize,
    coroutine: Coroutine<Option<Mishap>, (), Result<()>>,
}

pub struct Run {
    pub workload: Rc<dyn Workload>,
    /// Those that have not ended. Each waits before a store call.
    pub actors: Vec<Actor>,
    started: usize,
}

impl Run {
    pub fn new(workload: Rc<dyn Workload>) -> Self {
        world(|world| world.changes.clear());
        Self { workload, actors: Vec::new(), started: 0 }
    }

    /// Starts a worker or a bystander, and takes it to its first store call.
    pub fn start(&mut self, is_worker: bool) {
        let (workload, id) = (self.workload.clone(), self.started + 1);
        let stack =
            STACKS.with_borrow_mut(Vec::pop).unwrap_or_else(|| DefaultStack::new(1 << 20).unwrap());
        let coroutine = Coroutine::with_stack(stack, move |pauser: &Pauser, _| {
            PAUSER.set(pauser);
            let result = if is_worker { workload.work(id) } else { workload.stand_by() };
            PAUSER.set(std::ptr::null());
            result
        });
        trace(format_args!(
            "actor {id} starts as a {}",
            if is_worker { "worker" } else { "bystander" }
        ));
        self.started = id;
        world(|world| world.has_overlapped |= !self.actors.is_empty());
        self.actors.push(Actor {
            id,
            is_worker,
            standing: Standing::default(),
            calls: 0,
            coroutine,
        });
        self.step(self.actors.len() - 1, None);
    }

    /// Lets an actor make its call. Returns how its job ended, if it has.
    pub fn step(&mut self, at: usize, mishap: Option<Mishap>) -> Option<Result<()>> {
        match mishap {
            Some(Mishap::Kill) => self.kill(at),
            Some(Mishap::PowerCut) => self.cut_power(),
            _ => {
                self.note_activity(self.actors[at].id);
                self.actors[at].standing.is_disturbed |= mishap.is_some();
                let (standing, result) = self.resume(at, mishap)?;
                if let Err(error) = &result {
                    trace(format_args!("it fails: {error}"));
                    if error.code() == Code::Unconfirmed {
                        consumer::settle_unconfirmed(error);
                        self.note_activity(0);
                        return Some(result);
                    }
                    let is_alarm = matches!(error.kind(), Kind::Damaged | Kind::Indeterminate);
                    assert!(!is_alarm, "guarantee 1: nothing was damaged, and yet: {error}");
                    assert!(
                        standing.is_disturbed || standing.is_overlapped,
                        "the job fails with no fault: {error}"
                    );
                }
                return Some(result);
            }
        }
        None
    }

    fn resume(&mut self, at: usize, mishap: Option<Mishap>) -> Option<(Standing, Result<()>)> {
        let actor = &mut self.actors[at];
        actor.calls += 1;
        assert!(actor.calls < MOST_CALLS, "the job does not end");
        world(|world| world.actor = actor.id);
        SELF.set(actor.standing);
        let outcome = actor.coroutine.resume(mishap);
        actor.standing = SELF.take();
        self.report_changes();
        let CoroutineResult::Return(result) = outcome else { return None };
        let Actor { id, standing, coroutine, .. } = self.actors.remove(at);
        STACKS.with_borrow_mut(|stacks| stacks.push(coroutine.into_stack()));
        world(|world| {
            world.flights.iter_mut().for_each(|flight| flight.is_late |= flight.actor == id)
        });
        Some((standing, result))
    }

    /// From now on each of its calls fails and does nothing, which is all that the store sees of a death.
    pub fn kill(&mut self, at: usize) {
        trace(format_args!("actor {} is killed", self.actors[at].id));
        self.actors[at].standing.is_disturbed = true;
        while self.resume(at, Some(Mishap::Kill)).is_none() {}
    }

    pub fn cut_power(&mut self) {
        while !self.actors.is_empty() {
            self.kill(0);
        }
        trace(format_args!("the power is cut"));
        world(|world| {
            if let Medium::Disk(disk) = &mut world.medium {
                disk.cut_power(&mut world.rng);
            }
        });
        self.workload.after_power_cut();
        self.workload.probe();
    }

    pub fn land(&mut self, flight: usize) {
        let (actor, is_late) = world(|world| {
            let flight = &world.flights[flight];
            trace(format_args!(
                "a request of actor {} lands: {}",
                flight.actor,
                flight.request.as_ref().unwrap().object()
            ));
            (flight.actor, flight.is_late)
        });
        self.note_activity(if is_late { 0 } else { actor });
        world(|world| world.land(flight));
        self.report_changes();
    }

    pub fn consume(&self, takes_all: bool) {
        consumer::consume(&*self.workload, takes_all);
    }

    /// Tells all but one actor that they are not alone.
    pub fn note_activity(&mut self, of: usize) {
        self.actors.iter_mut().for_each(|actor| actor.standing.is_overlapped |= actor.id != of);
    }

    fn report_changes(&self) {
        crate::workloads::report_changes(&*self.workload);
    }

    fn work_undisturbed(&mut self) -> Result<()> {
        self.start(true);
        let mut ended = None;
        while !self.actors.is_empty() {
            ended = self.step(0, None);
        }
        ended.unwrap_or(Ok(()))
    }

    /// With no more faults, the job must finish, what it made must last, and nothing else be left.
    pub fn finish(mut self) {
        trace(format_args!("the faults stop"));
        while !self.actors.is_empty() {
            self.step(0, None);
        }
        // Some requests are still on their way when the job is long done.
        for flight in world(|world| world.under_way()).into_iter().filter(|flight| flight % 2 == 0)
        {
            self.land(flight);
        }
        self.consume(true);
        while self.work_undisturbed().is_err_and(|error| error.code() == Code::Unconfirmed) {}
        self.consume(true);
        world(|world| world.under_way()).into_iter().for_each(|flight| self.land(flight));
        self.cut_power();
        let is_kept = self.workload.clean_up();
        self.report_changes();
        let mut litter = world(|world| world.names());
        litter.retain(|name| {
            !name.contains("foreign") && !crate::workloads::is_output(name) && !is_kept(name)
        });
        assert!(litter.is_empty(), "cleanup leaves {litter:?}");
    }
}
