//! A column's name, type, description and value, stated once.
//!
//! Each constructor takes a function of the row that returns that type, so a wrong type does not compile. If the
//! function returns an `Option` of it, the column is nullable. Text is borrowed from the row, which a generic cannot
//! express, so nullable text has a constructor of its own.

use std::sync::Arc;

use chrono_tz::Tz;
use datafusion::arrow::array::{
    Array, ArrayBuilder, ArrayRef, BooleanArray, Date32Array, ListArray, ListBuilder, MapBuilder, MapFieldNames,
    PrimitiveArray, StringArray, StringBuilder, TimestampMicrosecondArray, TimestampSecondArray, UInt8Builder,
    new_null_array,
};
use datafusion::arrow::datatypes::{
    ArrowPrimitiveType, DataType, Field, Int32Type, Int64Type, TimeUnit, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use ddlq_protocol::Timestamp;

use super::enum_values::Enum;
use super::info::ColumnInfo;

/// What a column of type `T` takes: a `T`, or an `Option<T>`.
pub(crate) trait Cell<T>: 'static {
    const IS_NULLABLE: bool;

    fn into_option(self) -> Option<T>;
}

impl<T: 'static> Cell<T> for T {
    const IS_NULLABLE: bool = false;

    fn into_option(self) -> Option<T> {
        Some(self)
    }
}

impl<T: 'static> Cell<T> for Option<T> {
    const IS_NULLABLE: bool = true;

    fn into_option(self) -> Option<T> {
        self
    }
}

type Text = &'static str;
type Flags<'a> = Vec<(&'a str, Option<bool>)>;
type BuildArray<R> = Box<dyn Fn(&[R], Tz) -> ArrayRef + Send + Sync>;

/// When a column's value is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known<S> {
    /// With nothing read.
    Always,
    At(S),
    /// Only once the row has been read in full.
    AtTheEnd,
}

/// A column of rows of type `R`, in a table that is read in stages of type `S`.
pub(crate) struct Column<R, S = ()> {
    /// Its field lacks the type, which may depend on the time zone.
    info: ColumnInfo,
    pub(super) known: Known<S>,
    build: BuildArray<R>,
}

impl<R: 'static, S> Column<R, S> {
    pub(crate) fn text(name: Text, description: Text, value: fn(&R) -> &str) -> Self {
        Self::new(name, description, false, move |rows, _| {
            Arc::new(StringArray::from_iter_values(rows.iter().map(value)))
        })
    }

    pub(crate) fn nullable_text(name: Text, description: Text, value: fn(&R) -> Option<&str>) -> Self {
        Self::new(name, description, true, move |rows, _| Arc::new(StringArray::from_iter(rows.iter().map(value))))
    }

    /// Text that is always one of `values`.
    pub(crate) fn enumeration(name: Text, description: Text, values: &'static Enum, value: fn(&R) -> &str) -> Self {
        let mut column = Self::text(name, description, value);
        column.info.enum_values = Some(values);
        column
    }

    pub(crate) fn nullable_enumeration(
        name: Text,
        description: Text,
        values: &'static Enum,
        value: fn(&R) -> Option<&str>,
    ) -> Self {
        let mut column = Self::nullable_text(name, description, value);
        column.info.enum_values = Some(values);
        column
    }

    pub(crate) fn boolean<C: Cell<bool>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, |cells, _| Arc::new(BooleanArray::from(cells)))
    }

    pub(crate) fn uint8<C: Cell<u8>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, numbers::<UInt8Type>)
    }

    pub(crate) fn uint16<C: Cell<u16>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, numbers::<UInt16Type>)
    }

    pub(crate) fn uint32<C: Cell<u32>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, numbers::<UInt32Type>)
    }

    pub(crate) fn uint64<C: Cell<u64>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, numbers::<UInt64Type>)
    }

    pub(crate) fn int32<C: Cell<i32>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, numbers::<Int32Type>)
    }

    pub(crate) fn int64<C: Cell<i64>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, numbers::<Int64Type>)
    }

    /// A number of things, as an Int64.
    pub(crate) fn count(name: Text, description: Text, value: fn(&R) -> usize) -> Self {
        Self::new(name, description, false, move |rows, zone| {
            numbers::<Int64Type>(rows.iter().map(|row| Some(value(row) as i64)).collect(), zone)
        })
    }

    /// In whole seconds.
    pub(crate) fn time<C: Cell<Timestamp>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, |times, zone| {
            let seconds = times.into_iter().map(|time| time.map(Timestamp::as_secs));
            Arc::new(TimestampSecondArray::from_iter(seconds).with_timezone(zone.name()))
        })
    }

    /// In microseconds.
    pub(crate) fn precise_time<C: Cell<Timestamp>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, |times, zone| {
            let microseconds = times.into_iter().map(|time| Some(time?.as_millis().saturating_mul(1000)));
            Arc::new(TimestampMicrosecondArray::from_iter(microseconds).with_timezone(zone.name()))
        })
    }

    /// The day on which a moment falls in the tables' time zone.
    pub(crate) fn date<C: Cell<Timestamp>>(name: Text, description: Text, value: fn(&R) -> C) -> Self {
        Self::of_cells(name, description, value, |times, zone| {
            let days = times.into_iter().map(|time| Some(time?.in_zone(zone).date_naive().to_epoch_days()));
            Arc::new(Date32Array::from_iter(days))
        })
    }

    pub(crate) fn text_list(name: Text, description: Text, value: fn(&R) -> &[String]) -> Self {
        Self::new(name, description, false, move |rows, _| {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for row in rows {
                lists.append_value(value(row).iter().map(Some));
            }
            Arc::new(lists.finish())
        })
    }

    pub(crate) fn nullable_text_list(name: Text, description: Text, value: fn(&R) -> Option<Vec<&str>>) -> Self {
        Self::new(name, description, true, move |rows, _| {
            let mut lists = ListBuilder::new(StringBuilder::new());
            for row in rows {
                lists.append_option(value(row).map(|texts| texts.into_iter().map(Some)));
            }
            Arc::new(lists.finish())
        })
    }

    pub(crate) fn nullable_int64_list(name: Text, description: Text, value: fn(&R) -> Option<Vec<i64>>) -> Self {
        Self::new(name, description, true, move |rows, _| {
            let lists = rows.iter().map(|row| Some(value(row)?.into_iter().map(Some)));
            Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))
        })
    }

    pub(crate) fn uint64_list(name: Text, description: Text, value: fn(&R) -> &[u64]) -> Self {
        Self::new(name, description, false, move |rows, _| {
            let lists = rows.iter().map(|row| Some(value(row).iter().copied().map(Some)));
            Arc::new(ListArray::from_iter_primitive::<UInt64Type, _, _>(lists))
        })
    }

    pub(crate) fn text_map(name: Text, description: Text, value: fn(&R) -> &[(String, String)]) -> Self {
        Self::new(name, description, false, move |rows, _| {
            let mut maps = map_builder(StringBuilder::new());
            for row in rows {
                for (key, value) in value(row) {
                    maps.keys().append_value(key);
                    maps.values().append_value(value);
                }
                // It fails only if keys and values differ in number.
                let _ = maps.append(true);
            }
            Arc::new(maps.finish())
        })
    }

    /// A map from text to 0 or 1.
    pub(crate) fn flag_map(name: Text, description: Text, value: fn(&R) -> Flags<'_>) -> Self {
        Self::new(name, description, false, move |rows, _| {
            let mut maps = map_builder(UInt8Builder::new());
            for row in rows {
                for (key, flag) in value(row) {
                    maps.keys().append_value(key);
                    maps.values().append_option(flag.map(u8::from));
                }
                // It fails only if keys and values differ in number.
                let _ = maps.append(true);
            }
            Arc::new(maps.finish())
        })
    }

    /// A column of ClickHouse's that is always NULL here, since only a running server knows it.
    pub(crate) fn unknown(name: Text, data_type: DataType) -> Self {
        Self::unknown_of(name, move |_| data_type.clone())
    }

    pub(crate) fn unknown_time(name: Text) -> Self {
        Self::unknown_of(name, |zone| DataType::Timestamp(TimeUnit::Second, Some(zone.name().into())))
    }

    pub(crate) fn unknown_text_map(name: Text) -> Self {
        Self::unknown(name, map_builder(StringBuilder::new()).finish().data_type().clone())
    }

    fn unknown_of(name: Text, data_type: impl Fn(Tz) -> DataType + Send + Sync + 'static) -> Self {
        let nulls = move |rows: &[R], zone| new_null_array(&data_type(zone), rows.len());
        Self { known: Known::Always, ..Self::new(name, "NULL, since only a server knows", true, nulls) }
    }

    /// Says that the value is known after this stage already, so that a filter on it saves the later reads.
    pub(crate) fn known_at(mut self, stage: S) -> Self {
        self.known = Known::At(stage);
        self
    }

    /// [`known_at`](Self::known_at) and [`null_only_if_refused`](Self::null_only_if_refused) together.
    pub(crate) fn null_only_if_refused_at(self, stage: S) -> Self {
        self.known_at(stage).null_only_if_refused()
    }

    /// Declares it nullable though it never is NULL, to match ClickHouse's type.
    pub(crate) fn declared_nullable(mut self) -> Self {
        self.info.field.set_nullable(true);
        self
    }

    /// See [`ColumnInfo::is_lookup_key`].
    pub(crate) fn lookup_key(mut self) -> Self {
        self.info.is_lookup_key = true;
        self
    }

    /// See [`ColumnInfo::is_null_only_if_refused`].
    pub(crate) fn null_only_if_refused(mut self) -> Self {
        self.info.is_null_only_if_refused = true;
        self
    }

    /// See [`ColumnInfo::former_name`].
    pub(crate) fn formerly(mut self, name: Text) -> Self {
        self.info.former_name = Some(name);
        self
    }

    /// See [`ColumnInfo::names_the_server`].
    pub(crate) fn names_the_server(mut self) -> Self {
        self.info.names_the_server = true;
        self
    }

    fn new(
        name: Text,
        description: Text,
        is_nullable: bool,
        build: impl Fn(&[R], Tz) -> ArrayRef + Send + Sync + 'static,
    ) -> Self {
        let info = ColumnInfo::new(Field::new(name, DataType::Null, is_nullable), description);
        Self { info, known: Known::AtTheEnd, build: Box::new(build) }
    }

    fn of_cells<T: 'static, C: Cell<T>>(
        name: Text,
        description: Text,
        value: fn(&R) -> C,
        to_array: fn(Vec<Option<T>>, Tz) -> ArrayRef,
    ) -> Self {
        Self::new(name, description, C::IS_NULLABLE, move |rows, zone| {
            to_array(rows.iter().map(|row| value(row).into_option()).collect(), zone)
        })
    }
}

impl<R, S> Column<R, S> {
    pub(super) fn name(&self) -> &str {
        self.info.field.name()
    }

    pub(super) fn info(&self, zone: Tz) -> ColumnInfo {
        let mut info = self.info.clone();
        info.field.set_data_type(self.array(&[], zone).data_type().clone());
        info
    }

    pub(super) fn array(&self, rows: &[R], zone: Tz) -> ArrayRef {
        (self.build)(rows, zone)
    }
}

fn map_builder<V: ArrayBuilder>(values: V) -> MapBuilder<StringBuilder, V> {
    let names = MapFieldNames { entry: "entries".into(), key: "key".into(), value: "value".into() };
    MapBuilder::new(Some(names), StringBuilder::new(), values)
}

fn numbers<T: ArrowPrimitiveType>(cells: Vec<Option<T::Native>>, _: Tz) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::from_iter(cells))
}
