//! Macros that declare a record's fields once, and derive all access to them by name.

/// Declares a struct whose fields are also reached by key, plus an `extra` map for users' own.
macro_rules! record {
    (
        $(#[$doc:meta])*
        pub struct $name:ident requires [$($required:literal),*] {
            $(#[doc = $field_doc:literal] $field:ident: $type:ty = $key:literal,)+
        }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $(#[doc = $field_doc] #[doc = concat!("\n\nSource key: `", $key, "`.")] pub $field: $type,)+
            /// Values of your own, which a key table reaches by their names.
            pub extra: $crate::model::Map,
            /// The fields of a later release.
            pub(crate) unknown: Option<Box<$crate::model::Map>>,
        }

        #[allow(dead_code, reason = "no record needs every one of these")]
        impl $name {
            pub(crate) const KEYS: &[&str] = &[$($key,)+ "extra"];

            pub(crate) const FIELDS: &[$crate::model::Field] = &[$($crate::model::Field {
                key: $key,
                kind: <$type as $crate::model::FieldType>::KIND,
                doc: $field_doc.trim_ascii(),
            },)+];

            /// Sets a field by its source key. `extra.NAME` sets one value of your own.
            #[inline]
            pub fn set(
                &mut self,
                key: &str,
                value: impl Into<$crate::model::Value>,
            ) -> Result<(), $crate::model::FieldError> {
                use $crate::model::{FieldError, FieldType, Map};
                let value = value.into();
                match key {
                    $($key => FieldType::from_field(value).map(|value| self.$field = value),)+
                    "extra" => Option::<Map>::from_value(value)
                        .map(|own| self.extra.extend(own.unwrap_or_default())),
                    _ => match key.strip_prefix("extra.") {
                        Some(own) => FieldType::from_value(value)
                            .map(|value| drop(self.extra.insert(own.to_owned(), value))),
                        None => return Err(FieldError::unknown(key, Self::KEYS)),
                    },
                }
                .map_err(|error| error.within(key))
            }

            /// A function that puts one built-in field into a cell, which spares a search by key
            /// and a copy for each of many rows.
            pub(crate) fn cell_filler(key: &str) -> Option<fn(&Self, &mut $crate::model::Value)> {
                match key {
                    $($key if $crate::model::can_be_column($key) => Some(|record, cell| {
                        *cell = $crate::model::FieldType::to_value(&record.$field);
                    }),)+
                    _ => None,
                }
            }

            /// Calls `visit` with each key and its value in the form for JSON.
            #[inline]
            pub(crate) fn each_json(&self, mut visit: impl FnMut(&'static str, $crate::model::Value)) {
                $(visit($key, $crate::model::FieldType::to_field(&self.$field));)+
                visit("extra", (!self.extra.is_empty()).then(|| self.extra.clone()).into());
            }

            /// Calls `visit` with the value of each of its `KEYS`, in their order.
            #[inline]
            pub(crate) fn each_value(&self, mut visit: impl FnMut($crate::model::Value)) {
                $(visit($crate::model::FieldType::to_value(&self.$field));)+
                visit((!self.extra.is_empty()).then(|| self.extra.clone()).into());
            }

            fn json_fields(&self) -> Vec<(&str, $crate::model::Value)> {
                let mut fields = Vec::new();
                self.each_json(|key, value| fields.extend((!value.is_null()).then_some((key, value))));
                let unknown = self.unknown.iter().flat_map(|unknown| unknown.iter());
                fields.extend(unknown.map(|(key, value)| (key.as_str(), value.clone())));
                fields
            }
        }

        impl $crate::model::Record for $name {
            const REQUIRED_KEYS: &[&str] = &[$($required),*];

            fn read_field<'de, A>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error>
            where
                A: serde::de::MapAccess<'de>,
            {
                match key {
                    $($key => self.$field = map.next_value::<$crate::model::Tolerant<_>>()?.0,)+
                    _ => self.set_or_keep(key, map.next_value()?),
                }
                Ok(())
            }

            fn set_or_keep(&mut self, key: &str, value: $crate::model::Value) {
                let may_be_newer = !Self::KEYS.contains(&key) || $crate::model::OPEN_ENUMS.contains(&key);
                if self.set(key, value.clone()).is_err() && may_be_newer {
                    self.unknown.get_or_insert_default().insert(key.to_owned(), value);
                }
            }
        }

        impl $crate::model::Fields for $name {
            #[inline]
            fn field(&self, key: &str) -> Option<$crate::model::Value> {
                match key {
                    $($key if $crate::model::can_be_column($key) => {
                        Some($crate::model::FieldType::to_value(&self.$field))
                    })+
                    _ => self.extra.get(key).or_else(|| self.unknown.as_ref()?.get(key)).cloned(),
                }
            }
        }

        impl $crate::model::FieldType for $name {
            const KIND: $crate::model::Kind =
                $crate::model::Kind::Record { fields: Self::FIELDS, required: &[$($required),*] };

            fn from_value(value: $crate::model::Value) -> Result<Self, $crate::model::FieldError> {
                let $crate::model::Value::Map(map) = value else {
                    return Err($crate::model::FieldError::mismatch("an object", &value));
                };
                let required = <Self as $crate::model::Record>::REQUIRED_KEYS;
                let absent = required.iter().find(|key| !map.contains_key(**key));
                let mut record = Self::default();
                // A misspelt key is the likelier cause of an absent one, so it is reported first.
                for (key, value) in map {
                    record.set(&key, value)?;
                }
                match absent {
                    Some(key) => Err($crate::model::FieldError::new("missing; add it").within(key)),
                    None => Ok(record),
                }
            }

            fn to_value(&self) -> $crate::model::Value {
                let fields = self.json_fields().into_iter();
                $crate::model::Value::Map(fields.map(|(key, value)| (key.to_owned(), value)).collect())
            }

            fn visit_texts(&mut self, visitor: &mut impl $crate::model::TextVisitor) {
                $($crate::model::FieldType::visit_texts(&mut self.$field, visitor);)+
                $crate::model::FieldType::visit_texts(&mut self.extra, visitor);
                $crate::model::FieldType::visit_texts(&mut self.unknown, visitor);
            }

            fn write<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(self, serializer)
            }

            fn read<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let mut record = Self::default();
                deserializer.deserialize_map($crate::model::RecordVisitor(&mut record))?;
                Ok(record)
            }

            fn read_onto<'de, D: serde::Deserializer<'de>>(
                list: &mut Vec<Self>,
                deserializer: D,
            ) -> Result<(), D::Error> {
                deserializer.deserialize_map($crate::model::RecordVisitor(list.push_mut(Self::default())))
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                use $crate::model::Streamed;
                // A list is not made a `Value` first, which would take five times its room.
                let fields = [$(Streamed::unless_list(&self.$field),)+];
                let own = (!self.extra.is_empty()).then(|| $crate::model::Value::from(self.extra.clone()));
                let unknown = self.unknown.iter().flat_map(|unknown| unknown.iter());
                let is_set = |value: &&Option<$crate::model::Value>| value.as_ref().is_none_or(|value| !value.is_null());
                let count = fields.iter().filter(is_set).count() + own.iter().count() + unknown.clone().count();
                let (mut map, mut fields) = (serializer.serialize_map(Some(count))?, fields.iter());
                $(match fields.next().filter(is_set) {
                    Some(Some(value)) => map.serialize_entry($key, value)?,
                    Some(None) => map.serialize_entry($key, &Streamed(&self.$field))?,
                    None => {}
                })+
                own.iter().try_for_each(|own| map.serialize_entry("extra", own))?;
                unknown.into_iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
                map.end()
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let value = $crate::model::Value::deserialize(deserializer)?;
                $crate::model::FieldType::from_value(value).map_err(serde::de::Error::custom)
            }
        }
    };
}

/// Declares an enum whose variants are stored as strings in the files.
macro_rules! string_enum {
    (
        $(#[$doc:meta])*
        pub enum $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant,)+ }

        impl $name {
            /// The word that the files use.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        impl $crate::model::FieldType for $name {
            const KIND: $crate::model::Kind = $crate::model::Kind::Words(&[$($word),+]);

            fn from_value(value: $crate::model::Value) -> Result<Self, $crate::model::FieldError> {
                match value.as_str() {
                    $(Some($word) => Ok(Self::$variant),)+
                    _ => {
                        let expected = format!("one of {}", [$($word),+].join(", "));
                        Err($crate::model::FieldError::mismatch(&expected, &value))
                    }
                }
            }

            fn to_value(&self) -> $crate::model::Value {
                self.as_str().into()
            }
        }
    };
}
