//! Between rows of values and Arrow's columns.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListBuilder, NullBufferBuilder,
    StringArray, StringBuilder, TimestampMicrosecondArray,
};
use datafusion::arrow::buffer::OffsetBuffer;
use datafusion::arrow::datatypes::{
    DataType, Field, Int64Type, Schema, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::util::display::array_value_to_string;

use crate::{Kind, Row, Table, Value};

pub const UTC: &str = "+00:00";

pub fn schema(table: Table) -> Schema {
    let field = |&(name, kind): &(&str, Kind)| {
        let data_type = match kind {
            Kind::Bool => DataType::Boolean,
            Kind::Int => DataType::Int64,
            Kind::Time => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
            Kind::Text => DataType::Utf8,
            Kind::Words => DataType::new_list(DataType::Utf8, true),
        };
        Field::new(name, data_type, true)
    };
    Schema::new(table.columns().iter().map(field).collect::<Vec<_>>())
}

pub fn column<R: Row>(rows: &[R], column: usize) -> Result<ArrayRef, ArrowError> {
    let cells = rows.iter().map(|row| row.get(column));
    let number = |cell| match cell {
        Value::Int(number) | Value::Time(number) => Some(number),
        _ => None,
    };
    let text = |cell| match cell {
        Value::Text(text) => Some(text),
        _ => None,
    };
    Ok(match R::COLUMNS[column].1 {
        Kind::Bool => Arc::new(BooleanArray::from_iter(cells.map(|cell| match cell {
            Value::Bool(flag) => Some(flag),
            _ => None,
        }))),
        Kind::Int => Arc::new(Int64Array::from_iter(cells.map(number))),
        Kind::Time => {
            Arc::new(TimestampMicrosecondArray::from_iter(cells.map(number)).with_timezone(UTC))
        }
        Kind::Text => Arc::new(texts(rows, column)?),
        Kind::Words => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            lists.extend(cells.map(|cell| match cell {
                Value::List(words) => Some(words.into_iter().map(text)),
                _ => None,
            }));
            Arc::new(lists.finish())
        }
    })
}

/// Most of a scan's cells pass through here, and Arrow's own builder is not inlined in a build for size.
fn texts<R: Row>(rows: &[R], column: usize) -> Result<StringArray, ArrowError> {
    let mut bytes = Vec::with_capacity(16 * rows.len());
    let (mut ends, mut nulls) = (vec![0; rows.len() + 1], NullBufferBuilder::new(rows.len()));
    for (row, end) in rows.iter().zip(&mut ends[1..]) {
        match &row.get(column) {
            Value::Text(text) => {
                bytes.extend_from_slice(text.as_bytes());
                nulls.append_non_null();
            }
            _ => nulls.append_null(),
        }
        *end = i32::try_from(bytes.len()).or(Err(ArrowError::OffsetOverflowError(bytes.len())))?;
    }
    StringArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls.finish())
}

/// What a time without a zone is, in one query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zoneless {
    Utc,
    /// The query converts between zones, so it may be a reading of any clock.
    Local,
}

pub fn value(array: &ArrayRef, row: usize, zoneless: Zoneless) -> Value<'_> {
    let is_utc = |zone: &Option<Arc<str>>| match zone {
        Some(zone) => [UTC, "UTC", "Etc/UTC"].contains(&&**zone),
        None => zoneless == Zoneless::Utc,
    };
    if array.is_null(row) {
        return Value::Null;
    }
    let list = |items: ArrayRef| {
        Value::List(
            (0..items.len())
                .map(|at| value(&items, at, zoneless).into_owned())
                .collect(),
        )
    };
    match array.data_type() {
        DataType::Null => Value::Null,
        DataType::Boolean => Value::Bool(array.as_boolean().value(row)),
        DataType::Int64 => Value::Int(array.as_primitive::<Int64Type>().value(row)),
        DataType::Utf8 => Value::Text(array.as_string::<i32>().value(row).into()),
        DataType::Utf8View => Value::Text(array.as_string_view().value(row).into()),
        // Arrow prints any other time with its offset or, where it has none, without a zone.
        DataType::Timestamp(TimeUnit::Microsecond, zone) if is_utc(zone) => {
            Value::Time(array.as_primitive::<TimestampMicrosecondType>().value(row))
        }
        DataType::Timestamp(TimeUnit::Nanosecond, zone) if is_utc(zone) => Value::Time(
            array
                .as_primitive::<TimestampNanosecondType>()
                .value(row)
                .div_euclid(1000),
        ),
        DataType::List(_) => list(array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => list(array.as_list::<i64>().value(row)),
        DataType::Struct(fields) => {
            let named = fields.iter().zip(array.as_struct().columns());
            Value::Struct(
                named
                    .map(|(field, column)| (field.name().clone(), value(column, row, zoneless)))
                    .collect(),
            )
        }
        other => match array_value_to_string(array, row) {
            Ok(shown) if other.is_numeric() && shown.parse().is_ok_and(f64::is_finite) => {
                Value::Number(shown)
            }
            Ok(shown) => shown.into(),
            Err(error) => error.to_string().into(),
        },
    }
}
