//! The values that fields hold.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use chrono::{DateTime, NaiveDateTime, TimeDelta, TimeZone};
use indexmap::IndexMap;
use perfscribe::{FieldError, Fields, Map, Number, Timestamp, Value};
use serde::{Deserialize, Serialize};

use crate::Auto;

implements! { FieldError: Auto + Debug + Clone + PartialEq + Eq + Display + std::error::Error }

const _: fn(Map) -> IndexMap<String, Value> = |map| map;

const _: fn(i64) -> Number = Number::Int;
const _: fn(f64) -> Number = Number::Float;
const _: fn(Number) = |it| match it {
    Number::Int(..) | Number::Float(..) => {}
};
implements! {
    Number: Auto + Default + Debug + Clone + Copy + PartialEq + From<i32> + From<i64> + From<u32> +
        From<f32> + From<f64> + From<u64> + From<usize>
}
implements! { Value: From<Number> }
const _: fn(Number) -> f64 = Number::as_f64;

fn timestamp_from<Zone: TimeZone>(time: DateTime<Zone>) -> Timestamp {
    Timestamp::from(time)
}

implements! {
    Timestamp: Auto + Debug + Clone + Copy + PartialEq + Eq + From<NaiveDateTime> + Display +
        FromStr<Err = FieldError>
}
implements! { Value: From<Timestamp> }
const _: fn() -> Timestamp = Timestamp::now;
const _: fn(Timestamp) -> NaiveDateTime = Timestamp::naive;
const _: fn(Timestamp) -> Option<i16> = Timestamp::offset_minutes;

const _: fn(bool) -> Value = Value::Bool;
const _: fn(i128) -> Value = Value::Int;
const _: fn(f64) -> Value = Value::Float;
const _: fn(String) -> Value = Value::Text;
const _: fn(Timestamp) -> Value = Value::Timestamp;
const _: fn(TimeDelta) -> Value = Value::Duration;
const _: fn(Vec<Value>) -> Value = Value::List;
const _: fn(Map) -> Value = Value::Map;
const _: fn(Vec<(Value, Value)>) -> Value = Value::Pairs;
const _: [Value; 1] = [Value::Null];

fn value_from_option<T: Into<Value>>(value: Option<T>) -> Value {
    Value::from(value)
}

fn value_from_vec<T: Into<Value>>(values: Vec<T>) -> Value {
    Value::from(values)
}

implements! {
    Value: Auto + Serialize + for<'de> Deserialize<'de> + Debug + Clone + Default + PartialEq +
        From<bool> + From<i32> + From<i64> + From<u32> + From<u64> + From<f32> + From<f64> +
        for<'a> From<&'a str> + From<String> + From<TimeDelta> + From<IndexMap<String, Value>> +
        From<usize>
}
const _: fn(&Value) -> bool = Value::is_null;
const _: fn(&Value) -> Option<&str> = Value::as_str;
const _: fn(&Value) -> Option<f64> = Value::as_f64;

struct Own;

impl Fields for Own {
    fn field(&self, _: &str) -> Option<Value> {
        unimplemented!()
    }
}

const _: &dyn Fields = &Own;
const _: fn(&Own, &str) -> Option<Value> = Own::field;
implements! { Map: Fields }
