//! Values on their way from Java and to it.

use crate::call::Answer;
use jni::objects::{JByteArray, JObject, JObjectArray, JString};
use jni::{Env, JValue, jni_sig, jni_str};
use onceward::binding::invalid;
use onceward::{Code, Error, Handle, StoreOptions};
use serde_json::Value;

/// A Java string may hold half a character, which no name can.
pub fn text(env: &Env<'_>, text: &JString<'_>) -> Answer<String> {
    let modified = text.mutf8_chars(env)?;
    let decoded = modified.to_str();
    if jni::strings::JNIString::new(&decoded).to_bytes() != modified.to_bytes() {
        return Err(Error::new(Code::BadName, &decoded).with_cause("it is not Unicode").into());
    }
    Ok(decoded.into())
}

pub fn optional_text(env: &Env<'_>, given: &JString<'_>) -> Answer<Option<String>> {
    (!given.is_null()).then(|| text(env, given)).transpose()
}

pub fn texts(env: &mut Env<'_>, array: &JObjectArray<'_, JString<'_>>) -> Answer<Vec<String>> {
    let mut all = Vec::new();
    for index in 0..array.len(env)? {
        let element = array.get_element(env, index)?;
        all.push(text(env, &element)?);
        env.delete_local_ref(element);
    }
    Ok(all)
}

/// From names and values in turn.
pub fn store_options(
    env: &mut Env<'_>,
    pairs: &JObjectArray<'_, JString<'_>>,
) -> Answer<StoreOptions> {
    let mut options = StoreOptions::new();
    for [name, value] in texts(env, pairs)?.as_chunks().0 {
        options = options.set(name, value)?;
    }
    Ok(options)
}

pub fn handle(env: &Env<'_>, bytes: &JByteArray<'_>) -> Answer<Handle> {
    Ok(Handle::from_bytes(&env.convert_byte_array(bytes)?)?)
}

/// A copy, so that no array is pinned while a store is waited for.
pub fn region(env: &Env<'_>, array: &JByteArray<'_>, offset: i32, length: i32) -> Answer<Vec<u8>> {
    let mut bytes = vec![0_u8; length.try_into().expect("Java has checked the length")];
    // SAFETY: `i8` has the layout of `u8`, and the slice is the vector's only borrow.
    let signed = unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) };
    array.get_region(env, offset, signed)?;
    Ok(bytes)
}

/// A report, as the command line prints it in JSON.
pub fn report<'a>(env: &mut Env<'a>, report: &impl serde::Serialize) -> Answer<JObject<'a>> {
    let value = serde_json::to_value(report).map_err(|error| invalid(&error.to_string()))?;
    Ok(to_java(env, &value)?)
}

pub fn to_java<'a>(env: &mut Env<'a>, value: &Value) -> jni::errors::Result<JObject<'a>> {
    match value {
        Value::Null => Ok(JObject::null()),
        Value::String(text) => env.new_string(text).map(Into::into),
        Value::Bool(flag) => {
            let signature = jni_sig!("(Z)Ljava/lang/Boolean;");
            let class = jni_str!("java/lang/Boolean");
            env.call_static_method(class, jni_str!("valueOf"), signature, &[JValue::Bool(*flag)])?
                .l()
        }
        // Every number in a report is whole, and not below zero.
        Value::Number(number) => {
            let number = JValue::Long(number.as_i64().unwrap_or(i64::MAX));
            let signature = jni_sig!("(J)Ljava/lang/Long;");
            env.call_static_method(
                jni_str!("java/lang/Long"),
                jni_str!("valueOf"),
                signature,
                &[number],
            )?
            .l()
        }
        Value::Array(items) => {
            let list = env.new_object(jni_str!("java/util/ArrayList"), jni_sig!("()V"), &[])?;
            for item in items {
                env.with_local_frame(4, |env| {
                    let item = to_java(env, item)?;
                    let signature = jni_sig!("(Ljava/lang/Object;)Z");
                    env.call_method(&list, jni_str!("add"), signature, &[JValue::Object(&item)])
                        .map(drop)
                })?;
            }
            Ok(list)
        }
        Value::Object(fields) => {
            let map = env.new_object(jni_str!("java/util/LinkedHashMap"), jni_sig!("()V"), &[])?;
            for (name, field) in fields {
                env.with_local_frame(4, |env| {
                    let name = env.new_string(name)?;
                    let field = to_java(env, field)?;
                    let signature =
                        jni_sig!("(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;");
                    let arguments = [JValue::Object(&name), JValue::Object(&field)];
                    env.call_method(&map, jni_str!("put"), signature, &arguments).map(drop)
                })?;
            }
            Ok(map)
        }
    }
}
