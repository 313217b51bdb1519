//! The storage for SeaTunnel.

use crate::call::{Answer, enter};
use crate::objects::{self, with_shared};
use crate::values::{self, report, text};
use jni::objects::{JByteArray, JClass, JLongArray, JObject, JObjectArray, JString};
use jni::{Env, EnvUnowned};
use onceward::seatunnel::{Namespace, Standing};
use std::sync::Arc;

fn namespace<T>(id: i64, work: impl FnOnce(&Namespace) -> Answer<T>) -> Answer<T> {
    with_shared(id, |namespace: &Arc<Namespace>| work(namespace))
}

fn numbers(env: &Env<'_>, array: &JLongArray<'_>) -> Answer<Vec<u64>> {
    let mut numbers = vec![0; array.len(env)?];
    array.get_region(env, 0, &mut numbers)?;
    Ok(numbers.into_iter().map(i64::cast_unsigned).collect())
}

fn array<'a>(env: &mut Env<'a>, numbers: impl IntoIterator<Item = u64>) -> Answer<JLongArray<'a>> {
    let numbers: Vec<_> = numbers.into_iter().map(u64::cast_signed).collect();
    let array = env.new_long_array(numbers.len())?;
    array.set_region(env, 0, &numbers)?;
    Ok(array)
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelNamespace<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    location: JString<'a>,
    settings: JObjectArray<'a, JString<'a>>,
    retain: i32,
) -> i64 {
    enter(&mut env, &class, |env| {
        let options = values::store_options(env, &settings)?;
        let namespace = Namespace::new(&text(env, &location)?, options, retain.cast_unsigned())?;
        Ok(objects::add(Arc::new(namespace)))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelTakeOver<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    job: JString<'a>,
    pipeline: i32,
    known: i64,
) -> i64 {
    enter(&mut env, &class, |env| {
        let job = text(env, &job)?;
        let pipeline = pipeline.cast_unsigned();
        namespace(id, |it| Ok(it.take_over(&job, pipeline, known.cast_unsigned())?.cast_signed()))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelSave<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    job: JString<'a>,
    pipeline: i32,
    lease: i64,
    checkpoint: i64,
    states: JByteArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let job = text(env, &job)?;
        let pipeline = pipeline.cast_unsigned();
        let states = env.convert_byte_array(&states)?;
        let lease = lease.cast_unsigned();
        namespace(id, |it| {
            Ok(it.save(&job, pipeline, lease, checkpoint.cast_unsigned(), &states)?)
        })
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelPipelines<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    job: JString<'a>,
) -> JLongArray<'a> {
    enter(&mut env, &class, |env| {
        let job = text(env, &job)?;
        let pipelines = namespace(id, |it| Ok(it.pipelines(&job)?))?;
        array(env, pipelines.into_iter().map(u64::from))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelIds<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    job: JString<'a>,
    pipeline: i32,
) -> JLongArray<'a> {
    enter(&mut env, &class, |env| {
        let job = text(env, &job)?;
        let pipeline = pipeline.cast_unsigned();
        let ids = namespace(id, |it| Ok(it.ids(&job, pipeline)?))?;
        array(env, ids)
    })
}

/// Gives the id and the bytes, or null. An id below zero asks for the latest.
#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelLoad<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    job: JString<'a>,
    pipeline: i32,
    checkpoint: i64,
) -> JObjectArray<'a> {
    enter(&mut env, &class, |env| {
        let job = text(env, &job)?;
        let pipeline = pipeline.cast_unsigned();
        let loaded =
            namespace(id, |it| Ok(it.load(&job, pipeline, checkpoint.try_into().ok())?))?;
        let Some((checkpoint, states)) = loaded else { return Ok(JObjectArray::default()) };

        let checkpoint = report(env, &checkpoint)?;
        let states = env.byte_array_from_slice(&states)?;
        let pair = JObjectArray::<JObject<'_>>::new(env, 2, &checkpoint)?;
        pair.set_element(env, 1, &states)?;
        Ok(pair)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelDelete<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    job: JString<'a>,
    pipeline: i32,
    lease: i64,
    checkpoints: JLongArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let job = text(env, &job)?;
        let pipeline = pipeline.cast_unsigned();
        let checkpoints = numbers(env, &checkpoints)?;
        namespace(id, |it| Ok(it.delete(&job, pipeline, lease.cast_unsigned(), &checkpoints)?))
    })
}

/// Each of the `standings` is a pipeline, and then 0 and the id that is known, or 1 and a lease.
#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seatunnelDeleteJob<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    job: JString<'a>,
    standings: JLongArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let job = text(env, &job)?;
        let standing = |&[pipeline, is_lease, number]: &[u64; 3]| match is_lease {
            0 => (pipeline as u32, Standing::Knows(number)),
            _ => (pipeline as u32, Standing::Holds(number)),
        };
        let standings: Vec<_> =
            numbers(env, &standings)?.as_chunks().0.iter().map(standing).collect();
        namespace(id, |it| Ok(it.delete_job(&job, &standings)?))
    })
}
