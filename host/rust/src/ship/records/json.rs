//! Picking a few fields out of a JSON object. The rest is checked, and never copied.

use serde::de::{DeserializeSeed, Deserializer, Error as _, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fmt;

/// The members that may hold a wanted field, in the record's order. Values stay as they were written,
/// so a long number keeps its digits.
#[derive(Default)]
pub struct Picked<'a>(Vec<(&'a str, &'a RawValue)>);

/// The keys under which a field may lie: its whole name, or the first part of `a.b`.
pub fn keys_of(name: &str) -> impl Iterator<Item = &str> {
    [name].into_iter().chain(name.split_once('.').map(|(outer, _)| outer))
}

impl<'a> Picked<'a> {
    pub fn parse(record: &'a [u8], keys: &'a [String]) -> serde_json::Result<Self> {
        let text = str::from_utf8(record).map_err(serde_json::Error::custom)?;
        Self::of_text(text, |key| keys.iter().map(String::as_str).find(|wanted| *wanted == key))
    }

    fn of_text(text: &'a str, find: impl Fn(&str) -> Option<&'a str>) -> serde_json::Result<Self> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let picked = parser.deserialize_map(Members(find))?;
        parser.end()?;
        Ok(picked)
    }

    /// A field as text; `a.b` also names `b` inside `a`. `None` for null.
    pub fn field(&self, name: &'a str) -> Option<Cow<'a, str>> {
        let Some(value) = self.member(name) else {
            let (outer, inner) = name.split_once('.')?;
            let find = |key: &str| keys_of(inner).find(|wanted| *wanted == key);
            return Self::of_text(self.member(outer)?, find).ok()?.field(inner);
        };
        match value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(plain) if !plain.contains('\\') => Some(plain.into()),
            Some(_) => Some(serde_json::from_str::<String>(value).map_or(value.into(), Cow::Owned)),
            None => (value != "null").then_some(value.into()),
        }
    }

    /// Of two with one key, the last counts.
    fn member(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(found, _)| *found == key).map(|(_, value)| value.get())
    }
}

/// Reads an object. Its function gives a key back if that is wanted.
struct Members<F>(F);

impl<'a, F: Fn(&str) -> Option<&'a str>> Visitor<'a> for Members<F> {
    type Value = Picked<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Picked<'a>, A::Error> {
        let mut picked = Picked::default();
        while let Some(wanted) = object.next_key_seed(Key(&self.0))? {
            match wanted {
                Some(key) => picked.0.push((key, object.next_value()?)),
                None => _ = object.next_value::<IgnoredAny>()?,
            }
        }
        Ok(picked)
    }
}

/// Reads a key, with the same function.
struct Key<F>(F);

impl<'a, F: Fn(&str) -> Option<&'a str>> DeserializeSeed<'a> for Key<F> {
    type Value = Option<&'a str>;

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_str(self)
    }
}

impl<'a, F: Fn(&str) -> Option<&'a str>> Visitor<'a> for Key<F> {
    type Value = Option<&'a str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0(key))
    }
}

#[test]
fn a_field_is_what_a_whole_parse_would_give() {
    let field = |record: &str, name: &str| {
        let keys: Vec<_> = keys_of(name).map(String::from).collect();
        let picked = Picked::parse(record.as_bytes(), &keys).map_err(drop)?;
        Ok(picked.field(name).map(Cow::into_owned))
    };
    for (record, name, expected) in [
        (r#"{"a": "first", "b": 1, "a": "last"}"#, "a", Some("last")),
        (r#"{"\u0061": "x\n\u00e9"}"#, "a", Some("x\né")),
        (r#"{"a": 12345678901234567890123.50 }"#, "a", Some("12345678901234567890123.50")),
        (r#"{"a": "null"}"#, "a", Some("null")),
        (r#"{"a": null}"#, "a", None),
        (r#"{"b": {"a": 1}, "c": "\"a\": 2"}"#, "a", None),
        (r#"{"a": {"b": {"c": true}}}"#, "a.b.c", Some("true")),
        (r#"{"a": {"b.c": 1, "b": {"c": 2}}}"#, "a.b.c", Some("1")),
        (r#"{"a": {"b": 1}, "a.b": 2}"#, "a.b", Some("2")),
        (r#"{"a": [1]}"#, "a.b", None),
    ] {
        assert_eq!(field(record, name), Ok(expected.map(String::from)), "{record}");
    }
    for record in [r#"{"a": 1, "b": NaN}"#, r#"{"a": 1} x"#, r#"{"a": 1, "b": "cut"#, "[1]"] {
        assert_eq!(field(record, "a"), Err(()), "{record}");
    }
}
