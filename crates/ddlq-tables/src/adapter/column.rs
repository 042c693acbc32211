//! A column's name, type, cost and value, stated once.

use std::borrow::Cow;
use std::sync::Arc;

use chrono::{DateTime, Datelike};
use chrono_tz::Tz;
use datafusion::arrow::array::{
    ArrayRef, BooleanArray, Date32Array, ListBuilder, MapBuilder, MapFieldNames, PrimitiveArray, StringArray,
    StringBuilder, TimestampMicrosecondArray, TimestampSecondArray, UInt64Builder,
};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, Field, Int32Type, Int64Type, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};

use crate::enums::Enum;

/// How much must be read to know a value. Later stages cost more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Names,
    Data,
    Progress,
    Marks,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Type {
    Text,
    Enum(&'static Enum),
    Bool,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Int32,
    Int64,
    /// The time types take milliseconds since 1970.
    Time,
    PreciseTime,
    Date,
    TextList,
    /// Always empty.
    NumberList,
    TextMap,
}

pub(crate) enum Cell<'a> {
    Null,
    Text(Cow<'a, str>),
    Number(i64),
    List(Vec<String>),
    Map(&'a [(String, String)]),
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<&'a String> for Cell<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! number_cells {
    ($($number:ty),*) => {$(
        impl From<$number> for Cell<'_> {
            fn from(number: $number) -> Self {
                i64::try_from(number).map_or(Self::Null, Self::Number)
            }
        }
    )*};
}
number_cells!(bool, u16, u32, u64, usize, i32, i64);

pub(crate) struct Column<R> {
    pub(super) name: &'static str,
    pub(super) kind: Type,
    pub(super) stage: Stage,
    nullable: bool,
    value: fn(&R) -> Cell<'_>,
}

impl<R> Column<R> {
    pub(crate) const fn new(name: &'static str, kind: Type, value: fn(&R) -> Cell<'_>) -> Self {
        Self { name, kind, stage: Stage::Marks, nullable: false, value }
    }

    /// A column that is always NULL, since only a running server knows it.
    pub(crate) const fn unknown(name: &'static str, kind: Type) -> Self {
        Self::new(name, kind, |_| Cell::Null).nullable()
    }

    pub(crate) const fn nullable(mut self) -> Self {
        self.nullable = true;
        self
    }

    /// Says that the value is known before the last stage, so that a filter on it saves the later reads.
    pub(crate) const fn known_at(mut self, stage: Stage) -> Self {
        self.stage = stage;
        self
    }

    pub(super) fn field(&self, zone: Tz) -> Field {
        Field::new(self.name, self.array(&[], zone).data_type().clone(), self.nullable)
    }

    pub(super) fn array(&self, rows: &[R], zone: Tz) -> ArrayRef {
        let cells = rows.iter().map(self.value);
        let numbers = cells.clone().map(|cell| if let Cell::Number(number) = cell { Some(number) } else { None });
        match self.kind {
            Type::Text | Type::Enum(_) => Arc::new(StringArray::from_iter(
                cells.map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None }),
            )),
            Type::Bool => Arc::new(BooleanArray::from_iter(numbers.map(|number| Some(number? != 0)))),
            Type::UInt8 => integers::<UInt8Type>(numbers),
            Type::UInt16 => integers::<UInt16Type>(numbers),
            Type::UInt32 => integers::<UInt32Type>(numbers),
            Type::UInt64 => integers::<UInt64Type>(numbers),
            Type::Int32 => integers::<Int32Type>(numbers),
            Type::Int64 => integers::<Int64Type>(numbers),
            Type::Time => {
                let seconds = numbers.map(|time| Some(time?.div_euclid(1000)));
                Arc::new(TimestampSecondArray::from_iter(seconds).with_timezone(zone.name()))
            }
            Type::PreciseTime => {
                let microseconds = numbers.map(|time| Some(time?.saturating_mul(1000)));
                Arc::new(TimestampMicrosecondArray::from_iter(microseconds).with_timezone(zone.name()))
            }
            Type::Date => {
                const DAYS_TO_1970: i32 = 719_163;
                let local = |time| DateTime::from_timestamp_millis(time).unwrap_or_default().with_timezone(&zone);
                Arc::new(Date32Array::from_iter(
                    numbers.map(|time| Some(local(time?).num_days_from_ce() - DAYS_TO_1970)),
                ))
            }
            Type::TextList => {
                let mut lists = ListBuilder::new(StringBuilder::new());
                for cell in cells {
                    lists.append_value(
                        if let Cell::List(items) = cell { items } else { Vec::new() }.into_iter().map(Some),
                    );
                }
                Arc::new(lists.finish())
            }
            Type::NumberList => {
                let mut lists = ListBuilder::new(UInt64Builder::new());
                rows.iter().for_each(|_| lists.append(true));
                Arc::new(lists.finish())
            }
            Type::TextMap => maps(cells),
        }
    }
}

fn integers<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(numbers: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(numbers.map(|number| T::Native::try_from(number?).ok()).collect::<PrimitiveArray<T>>())
}

fn maps<'a>(cells: impl Iterator<Item = Cell<'a>>) -> ArrayRef {
    let names = MapFieldNames { entry: "entries".into(), key: "key".into(), value: "value".into() };
    let mut maps = MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new());
    for cell in cells {
        for (key, value) in if let Cell::Map(pairs) = cell { pairs } else { &[] } {
            maps.keys().append_value(key);
            maps.values().append_value(value);
        }
        // It fails only if keys and values differ in number.
        let _ = maps.append(true);
    }
    Arc::new(maps.finish())
}
