//! The exported `sinks` interface.

use crate::bindings::Component;
use crate::bindings::exports::onceward::core::sinks::{self as wit, ClientBorrow};
use crate::writer::{Answer, json, seed, store};
use alloc::{rc::Rc, string::String, vec::Vec};
use core::cell::RefCell;
use onceward_core::format::Handle;
use onceward_core::sink::{self, Sink, SinkOptions};
use onceward_core::store::Store;

type SharedSink = RefCell<Sink<Rc<dyn Store>>>;

#[derive(Default)]
pub struct Settings {
    options: RefCell<SinkOptions>,
    state: RefCell<Option<(Rc<dyn Store>, String)>>,
}

impl wit::Guest for Component {
    type SinkOptions = Settings;
    type Sink = SharedSink;

    fn partition_name(key: String, value: String) -> String {
        sink::partition_name(&key, &value)
    }
}

impl wit::GuestSinkOptions for Settings {
    fn new() -> Self {
        Self::default()
    }

    fn name(&self, name: String) {
        self.options.borrow_mut().name = name;
    }

    fn suffix(&self, suffix: String) {
        self.options.borrow_mut().suffix = suffix;
    }

    fn header(&self, header: Vec<u8>) {
        self.options.borrow_mut().header = header;
    }

    fn encoding(&self, encoding: String) {
        self.options.borrow_mut().encoding = encoding;
    }

    fn roll_size(&self, bytes: u64) {
        self.options.borrow_mut().roll_size = bytes;
    }

    fn roll_age(&self, time: u64) {
        self.options.borrow_mut().roll_age = time;
    }

    fn roll_idle(&self, time: u64) {
        self.options.borrow_mut().roll_idle = time;
    }

    fn max_open(&self, count: u32) {
        self.options.borrow_mut().max_open = count;
    }

    fn state(&self, client: ClientBorrow<'_>, directory: String) {
        self.state.replace(Some((store(&client), directory)));
    }

    fn assume_published(&self, assume: bool) {
        self.options.borrow_mut().assume_published = assume;
    }

    fn restore(&self, number: u64) {
        self.options.borrow_mut().restore = Some(number);
    }
}

impl wit::GuestSink for SharedSink {
    fn open(
        client: ClientBorrow<'_>,
        directory: String,
        options: wit::SinkOptionsBorrow<'_>,
    ) -> Answer<(wit::Sink, Option<Vec<u8>>)> {
        let Settings { options, state } = options.get();
        let state = state.borrow();
        let state = state.as_ref().map(|(store, directory)| (store.clone(), &**directory));
        let sink = Sink::open(store(&client), &directory, state, &options.borrow(), seed())?;
        let position = sink.position().map(Into::into);
        Ok((wit::Sink::new(RefCell::new(sink)), position))
    }

    fn write(&self, partition: String, bytes: Vec<u8>, ends: Vec<u32>, now: u64) -> Answer<u32> {
        Ok(self.borrow_mut().write(&partition, &bytes, &ends, now)?)
    }

    fn write_from(
        &self,
        partition: String,
        bytes: Vec<u8>,
        ends: Vec<u32>,
        spans: Vec<wit::Span>,
        now: u64,
    ) -> Answer<u32> {
        Ok(self.borrow_mut().write_from(&partition, &bytes, &ends, &lift(spans), now)?)
    }

    fn write_frame(
        &self,
        partition: String,
        bytes: Vec<u8>,
        records: u32,
        spans: Vec<wit::Span>,
        now: u64,
    ) -> Answer<u32> {
        Ok(self.borrow_mut().write_frame(&partition, &bytes, records, &lift(spans), now)?)
    }

    fn set_entry(&self, key: String, value: Option<Vec<u8>>) -> Answer<()> {
        Ok(self.borrow_mut().set_entry(&key, value.as_deref())?)
    }

    fn read_entries(&self) -> Answer<Vec<(String, Vec<u8>)>> {
        Ok(self.borrow_mut().read_entries()?)
    }

    fn touch(&self, partition: String, now: u64) {
        self.borrow_mut().touch(&partition, now);
    }

    fn set_header(&self, header: Vec<u8>) {
        self.borrow_mut().set_header(&header);
    }

    fn roll(&self) -> Answer<()> {
        Ok(self.borrow_mut().roll()?)
    }

    fn begin_file(&self, partition: String, suffix: String) -> Answer<(String, wit::Ticket)> {
        let (target, ticket) = self.borrow_mut().begin_file(&partition, &suffix)?;
        Ok((target, ticket.into()))
    }

    fn add_file(&self, handle: Vec<u8>) -> Answer<()> {
        Ok(self.borrow_mut().add_file(&Handle::from_bytes(&handle)?)?)
    }

    fn drop_file(&self, lineage: u64) {
        self.borrow_mut().drop_file(lineage);
    }

    fn check(&self) -> Answer<()> {
        Ok(self.borrow_mut().check()?)
    }

    fn confirm_failure(&self, code: String) -> Answer<()> {
        crate::errors::confirm_failure(&code, || self.borrow_mut().check())
    }

    fn pace(&self) -> wit::Pace {
        let sink::Pace { gathered_bytes, gathered_partitions, rolled_files, .. } =
            self.borrow().pace();
        wit::Pace { gathered_bytes, gathered_partitions, rolled_files }
    }

    fn checkpoint(&self, position: Vec<u8>, now: u64) -> Answer<String> {
        json(self.borrow_mut().checkpoint(&position, now))
    }

    fn finish(&self, position: Vec<u8>) -> Answer<String> {
        json(self.borrow_mut().finish(&position))
    }

    fn prepare(&self, number: u64, position: Vec<u8>, now: u64) -> Answer<()> {
        Ok(self.borrow_mut().prepare(number, &position, now)?)
    }

    fn commit(&self, number: u64) -> Answer<String> {
        json(self.borrow_mut().commit(number))
    }

    fn abort(&self, number: u64) {
        self.borrow_mut().abort(number);
    }
}

fn lift(spans: Vec<wit::Span>) -> Vec<sink::Span> {
    let span = |wit::Span { source, start, end, upto }| sink::Span { source, start, end, upto };
    spans.into_iter().map(span).collect()
}
