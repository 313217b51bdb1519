//! Copying and shipping. They run on a thread of their own, while the caller's passes their events on
//! and looks for Ctrl-C.

use crate::call::{SIGNAL_POLL, json, raise, settings};
use crate::log;
use onceward::binding::{CopySettings, ShipSettings};
use onceward::{Cancel, Detail, Event, Stores, Watch};
use pyo3::prelude::*;
use std::ffi::OsString;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

/// After an exception, the work has this long to make durable what it has.
const GRACE: Duration = Duration::from_secs(2);

/// What both calls take from Python.
#[derive(FromPyObject)]
pub struct Request<'py> {
    sources: Vec<OsString>,
    destination: OsString,
    /// This and the next are JSON.
    options: String,
    storage_options: String,
    /// Takes each event, as JSON.
    tell: Bound<'py, PyAny>,
    /// Says whether the caller wants it to stop.
    is_cancelled: Bound<'py, PyAny>,
}

#[pyfunction]
pub fn copy(request: Request<'_>, staging: Option<OsString>) -> PyResult<String> {
    let Request { sources, destination, .. } = &request;
    let options = settings::<CopySettings>(&request.options)?.build();
    let mut stores = Stores::with_options(settings(&request.storage_options)?);
    if let Some(directory) = staging {
        stores = stores.staging(directory).map_err(raise)?;
    }
    json(&request.watch(|watch| stores.copy(sources, destination, &options.watch(watch)))?)
}

#[pyfunction]
pub fn ship(request: Request<'_>, state: Option<OsString>) -> PyResult<String> {
    let Request { sources, destination, .. } = &request;
    let mut options = settings::<ShipSettings>(&request.options)?.build().map_err(raise)?;
    options.state = state;
    let stores = Stores::with_options(settings(&request.storage_options)?);
    json(&request.watch(move |watch| {
        options.watch = watch;
        stores.ship(sources, destination, &options)
    })?)
}

impl Request<'_> {
    fn watch<T: Send>(
        &self,
        work: impl FnOnce(Watch) -> onceward::Result<T> + Send,
    ) -> PyResult<T> {
        let py = self.tell.py();
        let token = Cancel::new();
        // A slow listener slows the work, and no events pile up.
        let (sender, events) = mpsc::sync_channel(64);
        let watch = Watch::new(move |event| _ = sender.send(event.clone())).cancel_with(&token);
        let events = Mutex::new(events);

        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().spawn_scoped(scope, || work(watch))?;
            let followed = self.follow(&events, &token);
            if followed.is_err() {
                py.detach(|| stop(&events, &token));
            }
            let result = py.detach(|| worker.join());
            let result = result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            followed?;
            log::flush(py)?;
            result.map_err(raise)
        })
    }

    /// Returns once the work has ended, or with what Python has raised.
    fn follow(&self, events: &Mutex<Receiver<Event>>, token: &Cancel) -> PyResult<()> {
        let py = self.tell.py();
        loop {
            if self.is_cancelled.call0()?.is_truthy()? {
                token.cancel();
            }
            let received = py.detach(|| next(events));
            py.check_signals()?;
            log::flush(py)?;
            match received {
                Ok(event) => self.pass_on(&event)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn pass_on(&self, event: &Event) -> PyResult<()> {
        if !matches!(event.detail, Detail::Progress { .. }) {
            log::write(self.tell.py(), event.level, &event.message)?;
        }
        self.tell.call1((event.to_json().to_string(),))?;
        Ok(())
    }
}

fn next(events: &Mutex<Receiver<Event>>) -> Result<Event, RecvTimeoutError> {
    events.lock().map_err(|_| RecvTimeoutError::Disconnected)?.recv_timeout(SIGNAL_POLL)
}

/// Waits for the work to end. If its store does not answer in time, that is as a crash would.
fn stop(events: &Mutex<Receiver<Event>>, token: &Cancel) {
    let asked = Instant::now();
    token.cancel();
    while !matches!(next(events), Err(RecvTimeoutError::Disconnected)) {
        if asked.elapsed() > GRACE {
            token.abort();
        }
    }
}
