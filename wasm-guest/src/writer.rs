//! The exported `writer` interface.

use crate::bindings::exports::onceward::core::writer as wit;
use crate::bindings::{Component, onceward::core::storage};
use crate::query::{SharedQuery, query_of, with_stores};
use crate::storage::Imported;
use alloc::string::{String, ToString};
use alloc::{rc::Rc, vec, vec::Vec};
use core::cell::RefCell;
use onceward_core::format::Handle;
use onceward_core::report::{Check, HandleSummary};
use onceward_core::store::Store;
use onceward_core::stream::{self, Options, Outcome, Stream, Ticket};
use onceward_core::{Code, Error, Seed, limits};
use onceward_core::{audit, inspect};
use wasi::random::random::get_random_u64;

pub type Answer<T> = Result<T, wit::Error>;
pub type SharedStream = RefCell<Stream<Rc<dyn Store>>>;

impl wit::Guest for Component {
    type StreamOptions = RefCell<Options>;
    type Stream = SharedStream;
    type Query = SharedQuery;
    type Client = Client;

    fn describe(handle: Vec<u8>) -> Answer<String> {
        json(Handle::from_bytes(&handle).map(|handle| HandleSummary::from(&handle)))
    }

    fn last_error_origin() -> wit::ErrorOrigin {
        crate::errors::last_origin()
    }

    fn shared_filesystem_check(kind: String) -> Answer<String> {
        json(Ok(Check::of_shared_filesystem(&kind)))
    }
}

pub fn seed() -> Seed {
    Seed::new(u128::from(get_random_u64()) << 64 | u128::from(get_random_u64()))
}

pub fn buffer() -> Vec<u8> {
    vec![0; limits::BUFFER]
}

pub fn decode_all(handles: Vec<Vec<u8>>) -> Result<Vec<Handle>, Error> {
    handles.into_iter().map(|handle| Handle::from_bytes(&handle)).collect()
}

pub fn json(report: Result<impl serde::Serialize, Error>) -> Answer<String> {
    serde_json::to_string(&report?)
        .map_err(|error| Error::new(Code::Trapped, "").with_cause(&error.to_string()).into())
}

impl wit::GuestStreamOptions for RefCell<Options> {
    fn new() -> Self {
        Self::default()
    }

    fn overwrite(&self, overwrite: bool) {
        self.borrow_mut().overwrite = overwrite;
    }

    fn staging(&self, directory: String) -> Answer<()> {
        let options = self.borrow().clone().staging(&directory)?;
        self.replace(options);
        Ok(())
    }

    fn direct(&self, direct: bool) {
        self.borrow_mut().direct = direct;
    }

    fn stage_late(&self, late: bool) {
        self.borrow_mut().stage_late = late;
    }

    fn defer_checksums(&self, defer: bool) {
        self.borrow_mut().defer_checksums = defer;
    }

    fn resume_at(&self, offset: u64) {
        self.borrow_mut().resume_at = Some(offset);
    }

    fn record(&self, note: Vec<u8>) {
        self.borrow_mut().record = Some(note);
    }

    fn ticket(&self, ticket: wit::Ticket) -> Answer<()> {
        let options = self.borrow().clone().ticket(&Ticket::new(
            &ticket.staging,
            ticket.lineage,
            ticket.order,
        ))?;
        self.replace(options);
        Ok(())
    }
}

impl wit::GuestStream for SharedStream {
    fn position(&self) -> u64 {
        self.borrow().position()
    }

    fn write(&self, bytes: Vec<u8>) -> Answer<()> {
        Ok(self.borrow_mut().write(&bytes)?)
    }

    fn write_summed(&self, bytes: Vec<u8>, crc32: u32) -> Answer<()> {
        Ok(self.borrow_mut().write_summed(&bytes, crc32)?)
    }

    fn persist(&self) -> Answer<Vec<u8>> {
        Ok(self.borrow_mut().persist()?.to_bytes())
    }

    fn seal(&self) -> Answer<Vec<u8>> {
        Ok(self.borrow_mut().seal(&mut buffer())?.to_bytes())
    }

    fn commit(&self) -> Answer<wit::Outcome> {
        Ok(self.borrow_mut().commit(&mut buffer())?.into())
    }

    fn discard(&self) -> Answer<()> {
        Ok(self.borrow_mut().discard()?)
    }

    fn set_note(&self, note: Vec<u8>) -> Answer<()> {
        Ok(self.borrow_mut().set_note(&note)?)
    }
}

pub struct Client(Rc<dyn Store>);

pub fn store(client: &wit::ClientBorrow<'_>) -> Rc<dyn Store> {
    client.get::<Client>().0.clone()
}

fn options_of(options: &wit::StreamOptionsBorrow<'_>) -> Options {
    options.get::<RefCell<Options>>().borrow().clone()
}

impl wit::GuestClient for Client {
    fn new(store: storage::Store) -> Self {
        Self(Rc::new(Imported::new(store)))
    }

    fn open(&self, target: String, options: wit::StreamOptionsBorrow<'_>) -> Answer<wit::Stream> {
        let stream = Stream::open(self.0.clone(), &target, &options_of(&options), seed())?;
        Ok(wit::Stream::new(RefCell::new(stream)))
    }

    fn recover(
        &self,
        handle: Vec<u8>,
        options: wit::StreamOptionsBorrow<'_>,
    ) -> Answer<wit::Stream> {
        let handle = Handle::from_bytes(&handle)?;
        let stream =
            Stream::recover(self.0.clone(), handle, &options_of(&options), seed(), &mut buffer())?;
        Ok(wit::Stream::new(RefCell::new(stream)))
    }

    fn commit(&self, handle: Vec<u8>) -> Answer<wit::Outcome> {
        Ok(stream::commit(&*self.0, &Handle::from_bytes(&handle)?, seed(), &mut buffer())?.into())
    }

    fn commit_all(&self, handles: Vec<Vec<u8>>) -> Answer<Vec<Answer<wit::Outcome>>> {
        let results = stream::commit_all(&*self.0, &decode_all(handles)?, seed(), &mut buffer());
        Ok(results.into_iter().map(|result| Ok(result?.into())).collect())
    }

    fn discard(&self, handle: Vec<u8>) -> Answer<()> {
        Ok(stream::discard(&*self.0, &Handle::from_bytes(&handle)?)?)
    }

    fn verify_handle(&self, handle: Vec<u8>) -> Answer<()> {
        Ok(stream::verify(&*self.0, &Handle::from_bytes(&handle)?, &mut buffer())?)
    }

    fn adopt(&self, name: String) -> Answer<()> {
        Ok(stream::adopt(&*self.0, &name)?)
    }

    fn resumable(&self, target: String, staging: String) -> Answer<String> {
        json(stream::resumable(&*self.0, &target, &staging))
    }

    fn status(&self, query: wit::QueryBorrow<'_>) -> Answer<String> {
        json(inspect::status(&*self.0, &query_of(&query)))
    }

    fn verify(&self, query: wit::QueryBorrow<'_>) -> Answer<String> {
        json(with_stores(&query, |other, query| audit::verify(&*self.0, other, query)))
    }

    fn gc(&self, query: wit::QueryBorrow<'_>) -> Answer<String> {
        json(with_stores(&query, |other, query| audit::gc(&*self.0, other, query)))
    }

    fn doctor(&self, query: wit::QueryBorrow<'_>) -> Answer<String> {
        json(inspect::doctor(&*self.0, &query_of(&query), seed()))
    }

    fn conformance(&self, query: wit::QueryBorrow<'_>) -> Answer<String> {
        json(onceward_core::conformance::check(&*self.0, &query_of(&query).location, seed()))
    }
}

impl From<Ticket> for wit::Ticket {
    fn from(Ticket { staging, lineage, order, .. }: Ticket) -> Self {
        Self { staging, lineage, order }
    }
}

impl From<Outcome> for wit::Outcome {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Published => Self::Published,
            Outcome::AlreadyPublished => Self::AlreadyPublished,
        }
    }
}
