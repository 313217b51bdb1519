//! The host's log, on its way to a callback.

use crate::arguments::{Context, Text, c_text};
use onceward::{Event, Level};

/// Receives a message, which is borrowed for the call. Takeovers and recoveries are no warnings. Retries, outages
/// and failed cleanups are.
pub type Listener = Option<extern "C" fn(context: Context, is_warning: bool, message: Text)>;

/// Sets the one listener of this process, or with NULL none, as at the start. It is called from any thread, also
/// from several at once and from the library's own, and must not call the library. One that is replaced may still be
/// in a call, so keep its `context` alive.
#[unsafe(no_mangle)]
extern "C" fn onceward_log_to(listener: Listener, context: Context) {
    onceward::binding::forward_log(move |event: &Event| {
        if let Some(listener) = listener {
            let message = c_text(&event.message);
            listener(context, event.level == Level::Warning, Text(message.as_ptr()));
        }
    });
}
