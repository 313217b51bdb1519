//! The boundary: an interrupt ends a call, and an error or a panic becomes an exception.

use jni::objects::{JClass, JThrowable};
use jni::sys::jclass;
use jni::{Env, EnvUnowned, JValue, JavaVM, jni_sig, jni_str};
use onceward::binding::panicked;
use onceward::report::Finding;
use onceward::{Error, Event, Level};
use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

const INTERRUPT_POLL: Duration = Duration::from_millis(10);

/// Messages come from threads that the JVM does not know, and wait here for one that it does.
static LOG: Mutex<VecDeque<(bool, String)>> = Mutex::new(VecDeque::new());
const MOST_LOGGED: usize = 1000;

/// The native method that this thread is in.
#[derive(Clone, Copy)]
struct Running {
    /// `Native`. A lookup by name would ask the thread's context loader, which may not know it.
    class: jclass,
    polled: Option<Instant>,
    is_interrupted: bool,
}

thread_local!(static RUNNING: Cell<Option<Running>> = const { Cell::new(None) });

pub enum Thrown {
    Host(Error),
    Flink(onceward::flink::Failure),
    Jni(jni::errors::Error),
}

pub type Answer<T> = Result<T, Thrown>;

impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        Self::Host(error)
    }
}

impl From<onceward::flink::Failure> for Thrown {
    fn from(failure: onceward::flink::Failure) -> Self {
        Self::Flink(failure)
    }
}

impl From<jni::errors::Error> for Thrown {
    fn from(error: jni::errors::Error) -> Self {
        Self::Jni(error)
    }
}

/// Locks a mutex whose data stays sound whatever a panicking holder was doing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The body of every native method. After an exception, Java ignores what it returns.
pub fn enter<'local, T: Default>(
    env: &mut EnvUnowned<'local>,
    class: &JClass<'local>,
    work: impl FnOnce(&mut Env<'local>) -> Answer<T>,
) -> T {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| onceward::binding::forward_log(keep));

    let outcome = env.with_env(|env| -> jni::errors::Result<T> {
        let running = Running { class: class.as_raw(), polled: None, is_interrupted: false };
        let outer = RUNNING.replace(Some(running));
        let answer =
            catch_unwind(AssertUnwindSafe(|| onceward::interruptible(should_stop, || work(env))));
        let was_interrupted = RUNNING.replace(outer).is_some_and(|ran| ran.is_interrupted);

        // The JVM has thrown one of its own, as when its heap is full.
        if env.exception_check() {
            return Ok(T::default());
        }
        flush_log(env, class)?;
        match answer.unwrap_or_else(|panic| Err(panicked(&*panic).into())) {
            Ok(value) => Ok(value),
            Err(thrown) => throw(env, class, thrown, was_interrupted).map(|()| T::default()),
        }
    });
    outcome.resolve::<jni::errors::ThrowRuntimeExAndDefault>()
}

fn throw(
    env: &mut Env<'_>,
    class: &JClass<'_>,
    thrown: Thrown,
    was_interrupted: bool,
) -> jni::errors::Result<()> {
    let (message, remedy, error) = match thrown {
        Thrown::Host(error) => (error.to_string(), error.code().remedy(), error),
        Thrown::Flink(failure) => (failure.to_string(), failure.remedy, *failure.error),
        Thrown::Jni(jni::errors::Error::NullPtr(_)) => {
            return env.throw_new_void(jni_str!("java/lang/NullPointerException"));
        }
        Thrown::Jni(error) => return Err(error),
    };
    let mut finding = Finding::from(&error);
    finding.message = message;
    finding.remedy = remedy.into();

    let fields = crate::values::to_java(env, &serde_json::json!(finding))?;
    let exception = env.call_static_method(
        class,
        jni_str!("failure"),
        jni_sig!("(Ljava/util/Map;Z)Ljava/io/IOException;"),
        &[JValue::Object(&fields), JValue::Bool(was_interrupted)],
    )?;
    let exception = env.cast_local::<JThrowable<'_>>(exception.l()?)?;
    env.throw(exception)
}

/// Stores ask this before each call, and while they wait.
fn should_stop() -> bool {
    let Some(mut running) = RUNNING.get() else { return false };
    let is_due = running.polled.is_none_or(|last| last.elapsed() > INTERRUPT_POLL);
    if is_due && !running.is_interrupted {
        running.is_interrupted = poll(running.class).unwrap_or(true);
        running.polled = Some(Instant::now());
        RUNNING.set(Some(running));
    }
    running.is_interrupted
}

fn poll(class: jclass) -> jni::errors::Result<bool> {
    JavaVM::singleton()?.with_local_frame(4, |env| {
        // SAFETY: it is an argument of the native method that this thread is still in.
        let class = unsafe { JClass::from_raw(env, class) };
        flush_log(env, &class)?;
        env.call_static_method(&class, jni_str!("isInterrupted"), jni_sig!("()Z"), &[])?.z()
    })
}

fn keep(event: &Event) {
    let mut log = lock(&LOG);
    if log.len() == MOST_LOGGED {
        log.pop_front();
    }
    log.push_back((event.level == Level::Warning, event.message.clone()));
}

fn flush_log(env: &mut Env<'_>, class: &JClass<'_>) -> jni::errors::Result<()> {
    let waiting = std::mem::take(&mut *lock(&LOG));
    for (is_warning, message) in waiting {
        let message = env.new_string(message)?;
        let arguments = [JValue::Bool(is_warning), JValue::Object(&message)];
        env.call_static_method(
            class,
            jni_str!("log"),
            jni_sig!("(ZLjava/lang/String;)V"),
            &arguments,
        )?;
        env.delete_local_ref(message);
    }
    Ok(())
}
