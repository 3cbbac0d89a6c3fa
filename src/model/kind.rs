//! What a field holds, for the readers and the schemas.

#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "read"), expect(dead_code, reason = "only readers look inside"))]
pub(crate) struct Field {
    pub(crate) key: &'static str,
    pub(crate) kind: Kind,
    pub(crate) doc: &'static str,
}

#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "read"), expect(dead_code, reason = "only readers look inside"))]
pub(crate) enum Kind {
    Any,
    Text,
    Flag,
    Integer { min: i64, max: u64 },
    Number,
    Time,
    Words(&'static [&'static str]),
    Map,
    List(&'static Kind),
    Record { fields: &'static [Field], required: &'static [&'static str] },
}
