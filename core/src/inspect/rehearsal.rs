//! The requests of a commit on an object store, sent for objects of the doctor's own.

use crate::access;
use crate::store::{At, Condition, Fault, Multipart, Payload, Source, Store, Upload};
use crate::stream::staging::objects::probe;
use crate::{Code, Error, Result, crc, format::name, limits};
use alloc::{string::String, vec};

const TOKEN: &str = "doctor";

pub(super) struct Rehearsal<'a> {
    pub store: &'a dyn Store,
    pub objects: &'a dyn Multipart,
    pub piece: &'a str,
    pub target: &'a str,
}

impl Rehearsal<'_> {
    /// Stages a chunk, publishes it with a tail, and then overwrites that.
    pub fn commit(&self) -> Result<()> {
        let bytes = &vec![b'.'; self.objects.limits().part_size.min(limits::CHUNK) as usize];
        let chunk = Payload { bytes, crc32: crc::update(0, bytes) };
        self.objects.send(self.piece, chunk, None, None)().at(self.piece)?;

        // A commit pins each copy to the version that a listing gave.
        let (directory, own) = name::split(self.piece);
        let listed = access::entries(self.store, directory, own)?;
        let version = listed.first().map(|(_, found)| found.version().into());
        let source = source(self.piece, version, bytes.len());

        self.publish(&source, Condition::Absent)?;
        let published = self.store.stat(self.target).needed_at(self.target)?;
        let length = bytes.len() + probe::sample().bytes.len();
        holds(published.size == length as u64, "a copy has another length")?;
        holds(published.token() == TOKEN, "an upload's metadata is not kept")?;
        self.publish(&source, Condition::Version(published.version()))
    }

    fn publish(&self, source: &Source, condition: Condition<'_>) -> Result<()> {
        self.with_upload(Some(TOKEN), &|upload| {
            let copied = self.objects.copy_part(upload, 1, source)().at(self.target)?;
            let tail = self.objects.send_part(upload, 2, probe::sample())().at(self.target)?;
            let parts = self.objects.parts(upload).at(self.target)?;
            holds(!parts.is_empty(), "an upload's parts are not listed")?;
            self.objects.complete(upload, &[copied, tail], Some(condition)).at(self.target)
        })
    }

    /// A piece that is replaced between its check and its copy must not be published.
    pub fn copy_of_another_version(&self, sample: &str) -> Result<()> {
        let source = source(sample, Some(probe::NO_VERSION.into()), probe::sample().bytes.len());
        self.with_upload(None, &|upload| match self.objects.copy_part(upload, 1, &source)() {
            Err(error) if error.fault() == Fault::Changed => Ok(()),
            Err(error) => Err(error.at(self.target)),
            Ok(_) => holds(false, "a copy that names another version is not refused"),
        })
    }

    fn with_upload(&self, token: Option<&str>, act: &dyn Fn(&Upload) -> Result<()>) -> Result<()> {
        let id = self.objects.begin(self.target, token).at(self.target)?;
        let upload = Upload { name: self.target.into(), id };
        let result = act(&upload);
        let _ = self.objects.abort(&upload);
        result
    }
}

fn source(name: &str, version: Option<String>, length: usize) -> Source {
    Source { name: name.into(), revision: None, version, offset: 0, length: length as u64 }
}

pub(super) fn holds(condition: bool, otherwise: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::new(Code::Unsupported, "").with_cause(otherwise)) }
}
