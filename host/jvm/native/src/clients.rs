//! Stores by URL, and the client of one root.

use crate::call::{Answer, enter};
use crate::objects::{self, with_shared};
use crate::streams::{keep, options};
use crate::values::{self, handle, optional_text, report, text};
use jni::EnvUnowned;
use jni::objects::{JByteArray, JClass, JObject, JObjectArray, JString};
use onceward::report::{HandleSummary, Query, parse_lineage};
use onceward::{Onceward, Outcome, Stores};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

fn stores<T>(id: i64, call: impl FnOnce(&Stores) -> onceward::Result<T>) -> Answer<T> {
    with_shared(id, |stores: &Arc<Stores>| Ok(call(stores)?))
}

pub fn client<T>(id: i64, call: impl FnOnce(&Onceward) -> onceward::Result<T>) -> Answer<T> {
    with_shared(id, |once| Ok(call(once)?))
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_stores<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    settings: JObjectArray<'a, JString<'a>>,
) -> i64 {
    enter(&mut env, &class, |env| {
        let stores = Stores::with_options(values::store_options(env, &settings)?);
        Ok(objects::add(Arc::new(stores)))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_client<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    root: JString<'a>,
) -> i64 {
    enter(&mut env, &class, |env| {
        let root = text(env, &root)?;
        stores(id, |stores| stores.client(root)).map(objects::add)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_openUrl<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    url: JString<'a>,
    overwrite: bool,
) -> i64 {
    enter(&mut env, &class, |env| {
        let url = text(env, &url)?;
        stores(id, |stores| stores.open(url, &options(overwrite))).map(keep)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_recoverUrl<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    url: JString<'a>,
    saved: JByteArray<'a>,
    overwrite: bool,
) -> i64 {
    enter(&mut env, &class, |env| {
        let url = text(env, &url)?;
        let saved = handle(env, &saved)?;
        stores(id, |stores| stores.recover(url, &saved, &options(overwrite))).map(keep)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_commitUrl<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    url: JString<'a>,
    saved: JByteArray<'a>,
) -> bool {
    enter(&mut env, &class, |env| {
        let url = text(env, &url)?;
        let saved = handle(env, &saved)?;
        Ok(stores(id, |stores| stores.commit(url, &saved))? == Outcome::Published)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_discardUrl<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    url: JString<'a>,
    saved: JByteArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let url = text(env, &url)?;
        let saved = handle(env, &saved)?;
        stores(id, |stores| stores.discard(url, &saved))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_open<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    target: JString<'a>,
    overwrite: bool,
) -> i64 {
    enter(&mut env, &class, |env| {
        let target = text(env, &target)?;
        client(id, |once| once.open(&target, &options(overwrite))).map(keep)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_recover<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
    overwrite: bool,
) -> i64 {
    enter(&mut env, &class, |env| {
        let saved = handle(env, &saved)?;
        client(id, |once| once.recover(&saved, &options(overwrite))).map(keep)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_commit<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
) -> bool {
    enter(&mut env, &class, |env| {
        let saved = handle(env, &saved)?;
        Ok(client(id, |once| once.commit(&saved))? == Outcome::Published)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_discard<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    saved: JByteArray<'a>,
) {
    enter(&mut env, &class, |env| {
        let saved = handle(env, &saved)?;
        client(id, |once| once.discard(&saved))
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_describe<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    saved: JByteArray<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let summary = HandleSummary::from(&handle(env, &saved)?);
        report(env, &summary)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_status<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    location: JString<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let query = Query::new(&text(env, &location)?);
        report(env, &client(id, |once| once.status(&query))?)
    })
}

#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_verify<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    location: JString<'a>,
    saved: JByteArray<'a>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let mut query = Query::new(&text(env, &location)?);
        if !saved.is_null() {
            query.handle = Some(handle(env, &saved)?);
        }
        report(env, &client(id, |once| once.verify(&query))?)
    })
}

/// An age below zero is none.
#[unsafe(no_mangle)]
extern "system" fn Java_onceward_internal_Native_gc<'a>(
    mut env: EnvUnowned<'a>,
    class: JClass<'a>,
    id: i64,
    location: JString<'a>,
    older_than_ms: i64,
    lineage: JString<'a>,
    dry_run: bool,
    snapshots: JObjectArray<'a, JString<'a>>,
) -> JObject<'a> {
    enter(&mut env, &class, |env| {
        let mut query = Query::new(&text(env, &location)?);
        query.dry_run = dry_run;
        query.snapshots = values::texts(env, &snapshots)?;
        query.lineage = optional_text(env, &lineage)?.as_deref().map(parse_lineage).transpose()?;
        if let Ok(age) = older_than_ms.try_into() {
            let now = UNIX_EPOCH.elapsed().unwrap_or_default();
            query.abandon_older_than(Duration::from_millis(age), now);
        }
        report(env, &client(id, |once| once.gc(&query))?)
    })
}
