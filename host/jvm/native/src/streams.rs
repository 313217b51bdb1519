//! A stream, in any of its states.

use crate::call::{Answer, enter};
use crate::objects;
use crate::values::region;
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass};
use onceward::binding::StreamState;
use onceward::{Options, Outcome, Stream};

pub fn options(overwrite: bool) -> Options {
    Options::new().overwrite(overwrite)
}

pub fn keep(stream: Stream) -> i64 {
    objects::add(StreamState::Writing(stream))
}

fn stream<T>(id: i64, call: impl FnOnce(&mut StreamState) -> onceward::Result<T>) -> Answer<T> {
    objects::with(id, |state| Ok(call(state)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_write<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    bytes: JByteArray<'a>,
    offset: i32,
    length: i32,
) {
    enter(&mut env, &class, |env| {
        let bytes = region(env, &bytes, offset, length)?;
        stream(id, |state| state.stream()?.append(&bytes))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_persist<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) -> JByteArray<'a> {
    enter(&mut env, &class, |env| {
        let saved = stream(id, StreamState::persist)?;
        Ok(env.byte_array_from_slice(&saved.to_bytes())?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_seal<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) {
    enter(&mut env, &class, |_| stream(id, StreamState::seal))
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_commitStream<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) -> bool {
    enter(&mut env, &class, |_| Ok(stream(id, StreamState::commit)? == Outcome::Published))
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_discardStream<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) {
    enter(&mut env, &class, |_| stream(id, StreamState::discard))
}
