//! Passing this crate's log on to a program that has no `tracing` of its own.

use crate::{Event, Level, lock};
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Metadata, Subscriber};

type Listener = Arc<dyn Fn(&Event) + Send + Sync>;

static LISTENER: Mutex<Option<Listener>> = Mutex::new(None);

/// From now on, passes each message to `listener`, on the thread that logs it.
pub fn forward_log(listener: impl Fn(&Event) + Send + Sync + 'static) {
    *lock(&LISTENER) = Some(Arc::new(listener));
    // It fails only if there is one already.
    let _ = tracing::subscriber::set_global_default(Forwarder);
}

struct Forwarder;

impl Subscriber for Forwarder {
    /// The AWS SDK logs too, and may quote keys and headers.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("onceward::")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::INFO)
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| message += &format!("{value:?}"));
        let is_routine = *event.metadata().level() == tracing::Level::INFO;
        let level = if is_routine { Level::Info } else { Level::Warning };

        let is_named = event.metadata().target() == crate::log::OUTAGE_TARGET;
        let name = if is_named { event.metadata().name() } else { "log" };

        let listener = lock(&LISTENER).clone();
        if let Some(listener) = listener {
            listener(&Event::notice(level, name, &message, serde_json::json!({})));
        }
    }

    // No span is enabled.

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
