//! What the names of Flink's directories tell.

/// The number in `chk-17`.
pub(in crate::audit) fn checkpoint_number(own: &str) -> Option<u64> {
    own.strip_prefix("chk-")?.parse().ok()
}

fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

pub(in crate::audit) fn is_job_id(own: &str) -> bool {
    is_hex(own, 32)
}

/// The start of its job's id, from a savepoint's name.
pub(in crate::audit) fn savepoint_job(own: &str) -> Option<&str> {
    let (job, random) = own.strip_prefix("savepoint-")?.split_once('-')?;
    (is_hex(job, 6) && is_hex(random, 12)).then_some(job)
}

pub(in crate::audit) fn is_snapshot_name(own: &str) -> bool {
    checkpoint_number(own).is_some() || savepoint_job(own).is_some()
}
