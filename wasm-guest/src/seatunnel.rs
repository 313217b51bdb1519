//! The exported `seatunnel` interface.

use crate::bindings::Component;
use crate::bindings::exports::onceward::core::seatunnel::{self as wit, ClientBorrow};
use crate::writer::{Answer, seed, store};
use alloc::{string::String, vec::Vec};
use onceward_core::seatunnel::{self, Lease, Pipeline, Standing};

impl wit::Guest for Component {
    fn take_over(
        client: ClientBorrow<'_>,
        job: String,
        number: u32,
        known: u64,
        retain: u32,
    ) -> Answer<Lease> {
        let pipeline = Pipeline { job: &job, number };
        Ok(seatunnel::take_over(&*store(&client), pipeline, known, retain, seed())?)
    }

    fn save(
        client: ClientBorrow<'_>,
        job: String,
        number: u32,
        lease: Lease,
        id: u64,
        states: Vec<u8>,
    ) -> Answer<()> {
        let pipeline = Pipeline { job: &job, number };
        Ok(seatunnel::save(&*store(&client), pipeline, lease, id, &states, seed())?)
    }

    fn pipelines(client: ClientBorrow<'_>, job: String) -> Answer<Vec<u32>> {
        Ok(seatunnel::pipelines(&*store(&client), &job)?)
    }

    fn ids(client: ClientBorrow<'_>, job: String, number: u32) -> Answer<Vec<u64>> {
        Ok(seatunnel::list(&*store(&client), Pipeline { job: &job, number })?)
    }

    fn load(
        client: ClientBorrow<'_>,
        job: String,
        number: u32,
        id: Option<u64>,
    ) -> Answer<Option<(u64, Vec<u8>)>> {
        Ok(seatunnel::load(&*store(&client), Pipeline { job: &job, number }, id)?)
    }

    fn delete(
        client: ClientBorrow<'_>,
        job: String,
        number: u32,
        lease: Lease,
        ids: Vec<u64>,
    ) -> Answer<()> {
        let pipeline = Pipeline { job: &job, number };
        Ok(seatunnel::delete(&*store(&client), pipeline, lease, &ids, seed())?)
    }

    fn delete_job(
        client: ClientBorrow<'_>,
        job: String,
        standings: Vec<(u32, wit::Standing)>,
    ) -> Answer<()> {
        let convert = |(pipeline, standing)| match standing {
            wit::Standing::Knows(id) => (pipeline, Standing::Knows(id)),
            wit::Standing::Holds(lease) => (pipeline, Standing::Holds(lease)),
        };
        let standings: Vec<_> = standings.into_iter().map(convert).collect();
        Ok(seatunnel::delete_job(&*store(&client), &job, &standings)?)
    }
}
