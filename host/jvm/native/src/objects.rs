//! The objects that Java holds, by number. No number is used twice, so a closed one reaches nothing.

use crate::call::{Answer, enter, lock};
use jni::EnvUnowned;
use jni::objects::JClass;
use onceward::binding::invalid;
use onceward::{Cancel, Code, Error};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

static OBJECTS: Mutex<BTreeMap<i64, Arc<Held>>> = Mutex::new(BTreeMap::new());
static NEXT: AtomicI64 = AtomicI64::new(1);

struct Held {
    /// Ends the calls that are under way when it is closed.
    cancel: Cancel,
    value: Mutex<Option<Box<dyn Any + Send>>>,
}

fn closed() -> Error {
    invalid("it has been closed")
}

pub fn add(value: impl Any + Send) -> i64 {
    let id = NEXT.fetch_add(1, Relaxed);
    let held = Held { cancel: Cancel::new(), value: Mutex::new(Some(Box::new(value))) };
    lock(&OBJECTS).insert(id, held.into());
    id
}

fn run<R>(id: i64, work: impl FnOnce(&Held) -> Answer<R>) -> Answer<R> {
    let held = lock(&OBJECTS).get(&id).cloned().ok_or_else(closed)?;
    match held.cancel.run(|| work(&held)) {
        Err(_) if held.cancel.is_cancelled() => Err(closed().into()),
        answer => answer,
    }
}

/// Calls on one object take turns.
pub fn with<T: Any, R>(id: i64, work: impl FnOnce(&mut T) -> Answer<R>) -> Answer<R> {
    run(id, |held| {
        // A panic may have left it half changed.
        let mut value = held.value.lock().map_err(|_| Error::new(Code::Poisoned, ""))?;
        work(value.as_mut().and_then(|value| value.downcast_mut()).ok_or_else(closed)?)
    })
}

/// For an object that threads share: its calls run side by side.
pub fn with_shared<T: Any + Clone, R>(id: i64, work: impl FnOnce(&T) -> Answer<R>) -> Answer<R> {
    run(id, |held| {
        let value = lock(&held.value).as_ref().and_then(|value| value.downcast_ref().cloned());
        work(&value.ok_or_else(closed)?)
    })
}

/// For a call that uses the object up, whether or not it succeeds.
pub fn end<T: Any, R>(id: i64, work: impl FnOnce(T) -> Answer<R>) -> Answer<R> {
    let answer = run(id, |held| {
        let value = lock(&held.value).take().and_then(|value| value.downcast().ok());
        work(*value.ok_or_else(closed)?)
    });
    let _held = lock(&OBJECTS).remove(&id);
    answer
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_close<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) {
    enter(&mut env, &class, |_| {
        let held = lock(&OBJECTS).remove(&id);
        if let Some(held) = held {
            held.cancel.abort();
            let value = lock(&held.value).take();
            drop(value);
        }
        Ok(())
    })
}
