//! The writer of the plugin for Flink, and its files. Recoverables cross as bytes.

use crate::call::{Answer, enter};
use crate::objects::{self, with_shared};
use crate::values::{self, region, report, text};
use jni::objects::{JByteArray, JClass, JObject, JObjectArray, JString};
use jni::{Env, EnvUnowned};
use onceward::flink::{self, File, Policy, Recoverable, Writer};
use std::sync::Arc;

fn recoverable(env: &Env<'_>, bytes: &JByteArray<'_>) -> Answer<Recoverable> {
    Ok(Recoverable::from_bytes(&env.convert_byte_array(bytes)?)?)
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkWriter<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    assume_published: bool,
    use_sibling: bool,
    replace_existing: bool,
    memory: i64,
    outputs: JObjectArray<'a, JString<'a>>,
    settings: JObjectArray<'a, JString<'a>>,
) -> i64 {
    enter(&mut env, &class, |env| {
        let policy = Policy { assume_published, use_sibling, replace_existing };
        let outputs = values::texts(env, &outputs)?;
        let options = values::store_options(env, &settings)?;
        let writer = Writer::new(policy, memory as usize, &outputs, options)?;
        Ok(objects::add(Arc::new(writer)))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkOpen<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    location: JString<'a>,
) -> i64 {
    enter(&mut env, &class, |env| {
        let location = text(env, &location)?;
        with_shared(id, |writer: &Arc<Writer>| Ok(writer.open(&location)?)).map(objects::add)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkRecover<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
) -> i64 {
    enter(&mut env, &class, |env| {
        let saved = recoverable(env, &saved)?;
        with_shared(id, |writer: &Arc<Writer>| Ok(writer.recover(&saved)?)).map(objects::add)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkCommit<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let saved = recoverable(env, &saved)?;
        with_shared(id, |writer: &Arc<Writer>| Ok(writer.commit(&saved)?))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkLocation<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    saved: JByteArray<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let location = flink::location_of(&recoverable(env, &saved)?);
        report(env, &location)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkStart<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) -> i64 {
    enter(&mut env, &class, |_| objects::with(id, |file: &mut File| Ok(file.start() as i64)))
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkWrite<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    bytes: JByteArray<'a>,
    offset: i32,
    length: i32,
) {
    enter(&mut env, &class, |env| {
        let bytes = region(env, &bytes, offset, length)?;
        objects::with(id, |file: &mut File| Ok(file.write(&bytes)?))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkPersist<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) -> JByteArray<'a> {
    enter(&mut env, &class, |env| {
        let saved = objects::with(id, |file: &mut File| Ok(file.persist()?))?;
        Ok(env.byte_array_from_slice(&saved.to_bytes())?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkSeal<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) -> JByteArray<'a> {
    enter(&mut env, &class, |env| {
        let saved = objects::end(id, |file: File| Ok(file.seal()?))?;
        Ok(env.byte_array_from_slice(&saved.to_bytes())?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_flinkPublish<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
) {
    enter(&mut env, &class, |_| objects::end(id, |file: File| Ok(file.commit()?)))
}
