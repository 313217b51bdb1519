//! Checkpoint stores, their jobs and drafts, and the readers of blobs.

use crate::call::{Answer, enter};
use crate::clients::client;
use crate::objects;
use crate::streams::{keep, options};
use crate::values::{handle, optional_text, region, report, text};
use jni::objects::{JByteArray, JClass, JObject, JString};
use jni::{Env, EnvUnowned, JValue, jni_sig, jni_str};
use onceward::binding::unwrap_io;
use onceward::checkpoint::{
    Blob, CheckpointId, CheckpointStore, ClaimMode, Draft, Job, JobOptions, Reader,
};
use std::io::{self, Read};

/// Calls on the store in `directory` of the client with this number.
fn store<T>(
    env: &Env<'_>,
    id: i64,
    directory: &JString<'_>,
    call: impl FnOnce(CheckpointStore) -> onceward::Result<T>,
) -> Answer<T> {
    let directory = text(env, directory)?;
    client(id, |once| call(once.checkpoints(&directory)))
}

fn job<T>(id: i64, call: impl FnOnce(&mut Job) -> onceward::Result<T>) -> Answer<T> {
    objects::with(id, |job| Ok(call(job)?))
}

fn draft<T>(id: i64, call: impl FnOnce(&mut Draft) -> onceward::Result<T>) -> Answer<T> {
    objects::with(id, |draft| Ok(call(draft)?))
}

/// A null stands for the latest, or for all.
fn checkpoint_id(env: &Env<'_>, given: &JString<'_>) -> Answer<Option<CheckpointId>> {
    Ok(optional_text(env, given)?.map(|text| text.parse()).transpose()?)
}

/// A `Native.Source`, which keeps its stream's exception for Java to throw.
struct Source<'a, 'local> {
    env: &'a mut Env<'local>,
    object: &'a JObject<'local>,
}

impl Read for Source<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = JValue::Int(buffer.len().try_into().unwrap_or(i32::MAX));
        let read = self.env.with_local_frame(2, |env| {
            let bytes =
                env.call_method(self.object, jni_str!("next"), jni_sig!("(I)[B"), &[most])?;
            let bytes = env.cast_local::<JByteArray<'_>>(bytes.l()?)?;
            env.convert_byte_array(bytes)
        });
        read.map_err(io::Error::other)?.as_slice().read(buffer)
    }
}

/// Gives the job's number and the latest checkpoint. A `retain` below zero is none.
#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_takeOver<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    directory: JString<'a>,
    retain: i32,
    assume_published: bool,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let mut options = JobOptions::new().assume_published(assume_published);
        options.retain = retain.try_into().ok();
        let (job, latest) = store(env, id, &directory, |store| store.take_over(&options))?;
        report(env, &(objects::add(job), latest))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_load<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    directory: JString<'a>,
    checkpoint: JString<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let checkpoint = checkpoint_id(env, &checkpoint)?;
        let loaded = store(env, id, &directory, |store| match checkpoint {
            Some(checkpoint) => store.load(checkpoint).map(Some),
            None => store.latest(),
        })?;
        report(env, &loaded)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_list<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    directory: JString<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let summary = store(env, id, &directory, |store| store.list())?;
        report(env, &summary)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_delete<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    directory: JString<'a>,
    checkpoint: JString<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let checkpoint = checkpoint_id(env, &checkpoint)?;
        let failures = store(env, id, &directory, |store| match checkpoint {
            Some(checkpoint) => store.delete(checkpoint),
            None => store.delete_all(),
        })?;
        report(env, &failures)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_savepoint<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    directory: JString<'a>,
    to_id: i64,
    to_directory: JString<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let to = store(env, to_id, &to_directory, Ok)?;
        let saved = store(env, id, &directory, |store| store.savepoint(None, &to))?;
        report(env, &saved)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_restore<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    directory: JString<'a>,
    from_id: i64,
    from_directory: JString<'a>,
    claim: bool,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let snapshot = store(env, from_id, &from_directory, Ok)?;
        let mode = if claim { ClaimMode::Claim } else { ClaimMode::NoClaim };
        let saved = store(env, id, &directory, |store| store.restore(&snapshot, None, mode))?;
        report(env, &saved.id)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_openBlob<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    object: JString<'a>,
    size: i64,
    crc32: i64,
) -> i64 {
    enter(&mut env, &class, |env| {
        let blob = Blob::new(text(env, &object)?, size as u64, crc32 as u32);
        client(id, |once| once.checkpoints("").read_blob(&blob)).map(objects::add)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_readBlob<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    most: i32,
) -> JByteArray<'a> {
    enter(&mut env, &class, |env| {
        let mut bytes = Vec::new();
        objects::with(id, |reader: &mut Reader| {
            Ok(reader.take(most as u64).read_to_end(&mut bytes).map_err(unwrap_io)?)
        })?;
        Ok(env.byte_array_from_slice(&bytes)?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_openInJob<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    target: JString<'a>,
    overwrite: bool,
) -> i64 {
    enter(&mut env, &class, |env| {
        let target = text(env, &target)?;
        job(id, |job| job.open(&target, &options(overwrite))).map(keep)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_recoverInJob<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
) -> i64 {
    enter(&mut env, &class, |env| {
        let saved = handle(env, &saved)?;
        job(id, |job| job.recover(&saved, &options(false))).map(keep)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_begin<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) -> i64 {
    enter(&mut env, &class, |_| job(id, |job| job.begin()).map(objects::add))
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_finish<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    delete: bool,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let failures = objects::end(id, |job: Job| {
            Ok(if delete { job.finish_and_delete() } else { job.finish() }?)
        })?;
        report(env, &failures)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_writeState<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    bytes: JByteArray<'a>,
    offset: i32,
    length: i32,
) {
    enter(&mut env, &class, |env| {
        let bytes = region(env, &bytes, offset, length)?;
        draft(id, |draft| draft.append(&bytes))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_addBlob<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    name: JString<'a>,
    source: JObject<'a>,
) {
    enter(&mut env, &class, |env| {
        let name = text(env, &name)?;
        draft(id, |draft| draft.add_blob(&name, Source { env, object: &source }))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_shareBlob<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    name: JString<'a>,
) -> bool {
    enter(&mut env, &class, |env| {
        let name = text(env, &name)?;
        draft(id, |draft| draft.share_blob(&name))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_addStream<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let saved = handle(env, &saved)?;
        draft(id, |draft| draft.add_stream(&saved))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_addFile<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let saved = handle(env, &saved)?;
        draft(id, |draft| draft.add_file(&saved))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_save<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let saved = objects::end(id, |draft: Draft| Ok(draft.save()?))?;
        report(env, &saved.id)
    })
}
