//! What a cell of a table can hold.

use std::borrow::Cow;

use aixgate_ledger::{Args, text};

/// The type of a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    Time,
    Text,
    /// A list of text.
    Words,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Value<'a> {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Any other number, in decimal digits.
    Number(String),
    /// Microseconds since 1970.
    Time(i64),
    Text(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Struct(Vec<(String, Value<'a>)>),
}

impl Value<'_> {
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(flag),
            Self::Int(number) => Value::Int(number),
            Self::Number(digits) => Value::Number(digits),
            Self::Time(micros) => Value::Time(micros),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::List(items) => Value::List(items.into_iter().map(Value::into_owned).collect()),
            Self::Struct(fields) => Value::Struct(
                fields
                    .into_iter()
                    .map(|(name, value)| (name, value.into_owned()))
                    .collect(),
            ),
        }
    }
}

/// The ledger does not tell an empty field from an absent one.
impl<'a> From<&'a str> for Value<'a> {
    fn from(words: &'a str) -> Self {
        match words {
            "" => Self::Null,
            _ => Self::Text(words.into()),
        }
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(name: &'a [u8]) -> Self {
        match name {
            [] => Self::Null,
            _ => Self::Text(text(name)),
        }
    }
}

impl From<String> for Value<'_> {
    fn from(words: String) -> Self {
        Self::Text(words.into())
    }
}

impl<'a> From<Args<'a>> for Value<'a> {
    fn from(args: Args<'a>) -> Self {
        if args.is_empty() {
            return Self::Null;
        }
        Self::List(args.iter().map(|arg| Self::Text(text(arg))).collect())
    }
}

impl<'a> From<&'a [String]> for Value<'a> {
    fn from(words: &'a [String]) -> Self {
        Self::List(words.iter().map(|word| Self::Text(word.into())).collect())
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i32> for Value<'_> {
    fn from(number: i32) -> Self {
        Self::Int(number.into())
    }
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Self::Int(number.into())
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Int(number.try_into().unwrap_or(i64::MAX))
    }
}

impl From<jiff::Timestamp> for Value<'_> {
    fn from(time: jiff::Timestamp) -> Self {
        Self::Time(time.as_microsecond())
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
