//! Calls on the component's `writer` interface.

use super::bindings::Onceward;
use super::embed::writer::{self as wit, GuestClient};
use super::instance::{Answer, Host, Pool, Remote, failure, new_client, use_once};
use super::origins;
use crate::report::{Diagnosis, GcReport, Query, Status, Verification};
use crate::runtime::{Core, CoreStream, Elsewhere, OpenedSink, OtherStore};
use crate::{Handle, Options, Outcome, Result};
use onceward_core::sink::SinkOptions;
use onceward_core::stream::{Resumable, Ticket};
use wasmtime::component::ResourceAny;

fn client(exports: &Onceward) -> GuestClient<'_> {
    exports.onceward_core_writer().client()
}

fn stream(exports: &Onceward) -> wit::GuestStream<'_> {
    exports.onceward_core_writer().stream()
}

fn with_options<T>(
    exports: &Onceward,
    host: &mut Host,
    options: &Options,
    call: impl FnOnce(&mut Host, ResourceAny) -> Answer<T>,
) -> Answer<T> {
    let set = exports.onceward_core_writer().stream_options();
    let made = set.call_constructor(&mut *host)?;
    use_once(host, made, |host| {
        set.call_overwrite(&mut *host, made, options.overwrite)?;
        set.call_direct(&mut *host, made, options.direct)?;
        set.call_defer_checksums(&mut *host, made, options.defer_checksums)?;
        if options.stage_late {
            set.call_stage_late(&mut *host, made, true)?;
        }
        options.resume_at.map(|offset| set.call_resume_at(&mut *host, made, offset)).transpose()?;
        options.record.as_ref().map(|note| set.call_record(&mut *host, made, note)).transpose()?;
        if !options.staging_directory().is_empty() {
            set.call_staging(&mut *host, made, options.staging_directory())??;
        }
        if let Some(Ticket { staging, lineage, order, .. }) = options.ticket.clone() {
            set.call_ticket(&mut *host, made, &wit::Ticket { staging, lineage, order })??;
        }
        call(host, made)
    })
}

type ReportCall = fn(&GuestClient<'_>, &mut Host, ResourceAny, ResourceAny) -> Answer<String>;

impl Pool {
    fn stream(
        &self,
        options: &Options,
        start: impl FnOnce(&GuestClient<'_>, &mut Host, ResourceAny, ResourceAny) -> Answer<ResourceAny>,
    ) -> Result<Box<dyn CoreStream>> {
        let mut lease = self.lease()?;
        let resource = lease.call(|exports, host, this| {
            with_options(exports, host, options, |host, options| {
                start(&client(exports), host, this, options)
            })
        })?;
        Ok(Box::new(Remote { lease, resource }))
    }

    fn report<T: serde::de::DeserializeOwned>(
        &self,
        query: &Query,
        other: &[OtherStore],
        call: ReportCall,
    ) -> Result<T> {
        self.lease()?.json(|exports, host, this| {
            let set = exports.onceward_core_writer().query();
            let made = set.call_constructor(&mut *host, &query.location)?;
            set.call_staging(&mut *host, made, &query.staging)?;
            set.call_dry_run(&mut *host, made, query.dry_run)?;
            query
                .abandoned_before
                .map(|time| set.call_abandoned_before(&mut *host, made, time))
                .transpose()?;
            if let Some(lineage) = query.lineage {
                set.call_lineage(&mut *host, made, lineage)?;
            }
            set.call_details(&mut *host, made, query.details)?;
            if let Some(handle) = &query.handle {
                set.call_check_handle(&mut *host, made, &handle.to_bytes())??;
            }
            if let Some(state) = &query.state {
                set.call_state(&mut *host, made, state)?;
            }
            set.call_root(&mut *host, made, &query.root)?;
            set.call_maps(&mut *host, made, &query.maps)?;
            set.call_snapshots(&mut *host, made, &query.snapshots)?;

            let mut clients = Vec::new();
            for (root, store) in other {
                clients.push((root.clone(), new_client(exports, host, store)?));
            }
            set.call_reach(&mut *host, made, &clients)?;
            clients.into_iter().try_for_each(|(_, client)| client.resource_drop(&mut *host))?;
            use_once(host, made, |host| call(&client(exports), host, this, made))
        })
    }
}

impl Core for Pool {
    fn open(&self, target: &str, options: &Options) -> Result<Box<dyn CoreStream>> {
        self.stream(options, |client, host, this, options| {
            client.call_open(host, this, target, options)
        })
    }

    fn recover(&self, handle: &Handle, options: &Options) -> Result<Box<dyn CoreStream>> {
        self.stream(options, |client, host, this, options| {
            client.call_recover(host, this, &handle.to_bytes(), options)
        })
    }

    fn commit(&self, handle: &Handle) -> Result<Outcome> {
        self.lease()?
            .call(|exports, host, this| client(exports).call_commit(host, this, &handle.to_bytes()))
            .map(Into::into)
    }

    fn commit_all(&self, handles: &[Handle]) -> Result<Vec<Result<Outcome>>> {
        let handles: Vec<_> = handles.iter().map(Handle::to_bytes).collect();
        let (results, failures) = self.lease()?.call(|exports, host, this| {
            let (answer, failures) =
                origins::collect(|| client(exports).call_commit_all(host, this, &handles));
            Ok(answer?.map(|results| (results, failures)))
        })?;
        // The component keeps only the last error's origin. A commit's cause is the store's very words.
        let restore = |error: wit::Error| {
            let origin = wit::ErrorOrigin {
                in_other_store: false,
                store_message: Some(error.cause.clone()),
            };
            origins::restore(failure(error), &origin, &failures)
        };
        Ok(results.into_iter().map(|result| result.map(Into::into).map_err(restore)).collect())
    }

    fn discard(&self, handle: &Handle) -> Result<()> {
        self.lease()?.call(|exports, host, this| {
            client(exports).call_discard(host, this, &handle.to_bytes())
        })
    }

    fn verify_handle(&self, handle: &Handle) -> Result<()> {
        self.lease()?.call(|exports, host, this| {
            client(exports).call_verify_handle(host, this, &handle.to_bytes())
        })
    }

    fn adopt(&self, name: &str) -> Result<()> {
        self.lease()?.call(|exports, host, this| client(exports).call_adopt(host, this, name))
    }

    fn resumable(&self, target: &str, staging: &str) -> Result<Vec<Resumable>> {
        self.lease()?
            .json(|exports, host, this| client(exports).call_resumable(host, this, target, staging))
    }

    fn status(&self, query: &Query) -> Result<Status> {
        self.report(query, &[], |client, host, this, query| client.call_status(host, this, query))
    }

    fn verify(&self, query: &Query, other: &[OtherStore]) -> Result<Verification> {
        self.report(query, other, |client, host, this, query| client.call_verify(host, this, query))
    }

    fn gc(&self, query: &Query, other: &[OtherStore]) -> Result<GcReport> {
        self.report(query, other, |client, host, this, query| client.call_gc(host, this, query))
    }

    fn doctor(&self, query: &Query) -> Result<Diagnosis> {
        self.report(query, &[], |client, host, this, query| client.call_doctor(host, this, query))
    }

    fn conformance(&self, query: &Query) -> Result<Diagnosis> {
        self.report(query, &[], |client, host, this, query| {
            client.call_conformance(host, this, query)
        })
    }

    fn open_sink(
        &self,
        directory: &str,
        state: Option<Elsewhere<'_>>,
        options: &SinkOptions,
    ) -> Result<OpenedSink> {
        super::sinks::open(self, directory, state, options)
    }
}

impl CoreStream for Remote {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        // For an object store, the core sums each chunk itself.
        if !self.lease.can_append {
            return self.call(|exports, host, this| stream(exports).call_write(host, this, bytes));
        }
        let crc32 = crc32fast::hash(bytes);
        self.call(|exports, host, this| stream(exports).call_write_summed(host, this, bytes, crc32))
    }

    fn persist(&mut self) -> Result<Handle> {
        Handle::from_bytes(
            &self.call(|exports, host, this| stream(exports).call_persist(host, this))?,
        )
    }

    fn seal(&mut self) -> Result<Handle> {
        Handle::from_bytes(&self.call(|exports, host, this| stream(exports).call_seal(host, this))?)
    }

    fn commit(&mut self) -> Result<Outcome> {
        self.call(|exports, host, this| stream(exports).call_commit(host, this)).map(Into::into)
    }

    fn discard(&mut self) -> Result<()> {
        self.call(|exports, host, this| stream(exports).call_discard(host, this))
    }

    fn set_note(&mut self, note: &[u8]) -> Result<()> {
        self.call(|exports, host, this| stream(exports).call_set_note(host, this, note))
    }
}

impl From<wit::Ticket> for Ticket {
    fn from(ticket: wit::Ticket) -> Self {
        Self::new(&ticket.staging, ticket.lineage, ticket.order)
    }
}

impl From<wit::Outcome> for Outcome {
    fn from(outcome: wit::Outcome) -> Self {
        match outcome {
            wit::Outcome::Published => Self::Published,
            wit::Outcome::AlreadyPublished => Self::AlreadyPublished,
        }
    }
}
