//! [`Value`] in strict JSON. What JSON lacks becomes a one-key object whose key starts with `$`.

use std::fmt;

use chrono::TimeDelta;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Map, Value};

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Int(int) => match i64::try_from(*int) {
                Ok(small) => serializer.serialize_i64(small),
                Err(_) => tagged(serializer, "$int", int.to_string()),
            },
            Self::Float(float) if float.is_finite() => serializer.serialize_f64(*float),
            Self::Float(float) => tagged(serializer, "$float", float.to_string().to_lowercase()),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Timestamp(time) => tagged(serializer, "$time", time.to_string()),
            Self::Duration(span) => tagged(serializer, "$microseconds", span.num_microseconds()),
            Self::List(items) => items.serialize(serializer),
            Self::Map(map) if map.len() == 1 && map.keys()[0].starts_with('$') => {
                tagged(serializer, "$pairs", [map.first()])
            }
            Self::Map(map) => map.serialize(serializer),
            Self::Pairs(pairs) => tagged(serializer, "$pairs", pairs),
        }
    }
}

fn tagged<S: Serializer>(out: S, tag: &str, content: impl Serialize) -> Result<S::Ok, S::Error> {
    out.collect_map([(tag, content)])
}

fn untag(map: &Map) -> Option<Value> {
    let (tag, content) = map.first().filter(|_| map.len() == 1)?;
    Some(match (tag.as_str(), content) {
        ("$int", Value::Text(text)) => Value::Int(text.parse().ok()?),
        ("$float", Value::Text(text)) => Value::Float(text.parse().ok()?),
        ("$time", Value::Text(text)) => Value::Timestamp(text.parse().ok()?),
        ("$microseconds", Value::Int(count)) => {
            Value::Duration(TimeDelta::microseconds((*count).try_into().ok()?))
        }
        ("$pairs", Value::List(pairs)) => {
            let pair = |pair: &Value| match pair {
                Value::List(two) if two.len() == 2 => Some((two[0].clone(), two[1].clone())),
                _ => None,
            };
            Value::from_pairs(pairs.iter().map(pair).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, int: i64) -> Result<Value, E> {
        Ok(int.into())
    }

    fn visit_u64<E>(self, int: u64) -> Result<Value, E> {
        Ok(int.into())
    }

    fn visit_f64<E>(self, float: f64) -> Result<Value, E> {
        Ok(float.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let list = std::iter::from_fn(|| items.next_element().transpose());
        list.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some((key, value)) = entries.next_entry()? {
            map.insert(key, value);
        }
        Ok(untag(&map).unwrap_or(Value::Map(map)))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_json_lacks_survive() {
        let looks_tagged: Map = [("$float".to_owned(), "nan".into())].into();
        let values = Value::List(vec![
            f64::NAN.into(),
            f64::NEG_INFINITY.into(),
            50.into(),
            50.0.into(),
            (-0.0).into(),
            Value::Int(i128::MAX),
            Value::Timestamp("2026-03-01T09:00:00.5+05:30".parse().unwrap()),
            TimeDelta::microseconds(-5).into(),
            looks_tagged.into(),
            Value::Pairs(vec![(Value::Null, 1.into())]),
        ]);
        let text = serde_json::to_string(&values).unwrap();
        let back: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(format!("{back:?}"), format!("{values:?}"));
    }
}
