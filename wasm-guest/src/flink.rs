//! The exported `flink` interface.

use crate::bindings::Component;
use crate::bindings::exports::onceward::core::flink::{self as wit, ClientBorrow, StreamBorrow};
use crate::writer::{Answer, SharedStream, buffer, json, seed, store};
use alloc::{string::String, string::ToString, vec::Vec};
use onceward_core::flink::{self, Notice, Policy};
use onceward_core::format::Handle;
use onceward_core::stream::Stream;
use onceward_core::{Code, Error};

impl wit::Guest for Component {
    fn open(client: ClientBorrow<'_>, target: String) -> Answer<(wit::Stream, Notice)> {
        let (stream, notice) = flink::open(store(&client), &target, seed())?;
        Ok((wit::Stream::new(SharedStream::new(stream)), notice))
    }

    fn recover(
        client: ClientBorrow<'_>,
        handle: Vec<u8>,
        policy: wit::Policy,
    ) -> Answer<(wit::Stream, Notice)> {
        let handle = Handle::from_bytes(&handle)?;
        let (stream, notice) =
            flink::recover(store(&client), &handle, policy.into(), seed(), &mut buffer())?;
        Ok((wit::Stream::new(SharedStream::new(stream)), notice))
    }

    fn commit(client: ClientBorrow<'_>, handle: Vec<u8>, policy: wit::Policy) -> Answer<Notice> {
        let handle = Handle::from_bytes(&handle)?;
        Ok(flink::commit(&*store(&client), &handle, policy.into(), seed(), &mut buffer())?)
    }

    fn park(stream: StreamBorrow<'_>) -> Answer<String> {
        json(stream.get::<SharedStream>().borrow_mut().park())
    }

    fn unpark(client: ClientBorrow<'_>, parked: String, kept: Vec<u8>) -> Answer<wit::Stream> {
        let parked = serde_json::from_str(&parked)
            .map_err(|error| Error::new(Code::BadArgument, "").with_cause(&error.to_string()))?;
        let stream = Stream::unpark(store(&client), parked, kept, seed())?;
        Ok(wit::Stream::new(SharedStream::new(stream)))
    }
}

impl From<wit::Policy> for Policy {
    fn from(policy: wit::Policy) -> Self {
        let wit::Policy { assume_published, use_sibling, replace_existing } = policy;
        Self { assume_published, use_sibling, replace_existing }
    }
}
