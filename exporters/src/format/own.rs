//! The fields that a standard has no name for. Each format has a place for them.

use std::borrow::Cow;

use serde::Serialize;
use serde::ser::SerializeMap;

use super::json::Members;

#[derive(Clone, Default)]
pub struct OwnFields<'a>(pub Vec<(&'static str, Field<'a>)>);

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Field<'a> {
    Text(Cow<'a, str>),
    Number(i64),
    Flag(bool),
    Words(Vec<Cow<'a, str>>),
}

/// Each method leaves out a value that is empty or absent.
impl<'a> OwnFields<'a> {
    pub fn text(self, key: &'static str, value: impl Into<Cow<'a, str>>) -> Self {
        let value = Some(value.into()).filter(|it| !it.is_empty());
        self.add(key, value.map(Field::Text))
    }

    pub fn number(self, key: &'static str, value: Option<impl TryInto<i64>>) -> Self {
        let value = value.map(|it| it.try_into().unwrap_or(i64::MAX));
        self.add(key, value.map(Field::Number))
    }

    pub fn flag(self, key: &'static str, value: Option<bool>) -> Self {
        self.add(key, value.map(Field::Flag))
    }

    pub fn words(self, key: &'static str, words: impl Iterator<Item = Cow<'a, str>>) -> Self {
        let words = Some(Vec::from_iter(words)).filter(|it| !it.is_empty());
        self.add(key, words.map(Field::Words))
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    fn add(mut self, key: &'static str, value: Option<Field<'a>>) -> Self {
        self.0.extend(value.map(|value| (key, value)));
        self
    }
}

impl Members for OwnFields<'_> {
    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        (self.0.iter()).try_for_each(|(key, value)| map.serialize_entry(key, value))
    }
}
