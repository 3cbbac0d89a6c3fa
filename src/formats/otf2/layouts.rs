//! The fields of every kind of event.

use self::Type::{Byte, Fixed, Id, Large, Small};
use super::cursor::Cursor;
use super::local::Space::{
    Comm, Context, File, Generator, Group, Handle, Metric, Parameter, Region, String, Window,
};
use super::local::{Local, Space};

const FIRST_CODE: u8 = 10;

/// Any event's fields, as the file holds them but with global ids.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// OTF2's name of the event, such as `RmaPut`.
    pub name: &'static str,
    /// Names and values. Signed and floating values are their 64 bits. After a field named
    /// `count`, the remaining ones repeat that often.
    pub fields: Vec<(&'static str, u64)>,
}

#[derive(Clone, Copy)]
enum Type {
    Byte,
    Fixed,
    Small,
    Large,
    Id(Space),
}

pub(super) fn is_known(code: u8) -> bool {
    (usize::from(FIRST_CODE)..usize::from(FIRST_CODE) + LAYOUTS.len()).contains(&code.into())
}

pub(super) fn decode(code: u8, mut payload: Cursor, local: &Local) -> Option<Record> {
    let (name, layout) = LAYOUTS.get(usize::from(code.checked_sub(FIRST_CODE)?))?;
    let mut field = |&(name, kind): &(&'static str, Type)| {
        let value = match kind {
            Byte => payload.byte()?.into(),
            Fixed => payload.fixed()?,
            Small => payload.small()?.into(),
            Large => payload.large()?,
            Id(space) => local.global(space, payload.small()?).into(),
        };
        Some((name, value))
    };
    let (once, repeated) = layout.split_at(
        layout.iter().position(|(name, _)| *name == "count").map_or(layout.len(), |at| at + 1),
    );
    let mut fields: Vec<_> = once.iter().map(&mut field).collect::<Option<_>>()?;
    let count = fields.last().filter(|_| !repeated.is_empty()).map_or(0, |(_, count)| *count);
    for layout in (0..count).flat_map(|_| repeated) {
        fields.push(field(layout)?);
    }
    Some(Record { name, fields })
}

/// By the record's code, from `FIRST_CODE` on.
#[rustfmt::skip]
static LAYOUTS: [(&str, &[(&str, Type)]); 83] = [
    ("BufferFlush", &[("stop_time", Fixed)]),
    ("MeasurementOnOff", &[("mode", Byte)]),
    ("Enter", &[("region", Id(Region))]),
    ("Leave", &[("region", Id(Region))]),
    ("MpiSend", &[("receiver", Small), ("comm", Id(Comm)), ("tag", Small), ("bytes", Large)]),
    ("MpiIsend", &[("receiver", Small), ("comm", Id(Comm)), ("tag", Small), ("bytes", Large), ("request", Large)]),
    ("MpiIsendComplete", &[("request", Large)]),
    ("MpiIrecvRequest", &[("request", Large)]),
    ("MpiRecv", &[("sender", Small), ("comm", Id(Comm)), ("tag", Small), ("bytes", Large)]),
    ("MpiIrecv", &[("sender", Small), ("comm", Id(Comm)), ("tag", Small), ("bytes", Large), ("request", Large)]),
    ("MpiRequestTest", &[("request", Large)]),
    ("MpiRequestCancelled", &[("request", Large)]),
    ("MpiCollectiveBegin", &[]),
    ("MpiCollectiveEnd", &[("op", Byte), ("comm", Id(Comm)), ("root", Small), ("sent", Large), ("received", Large)]),
    ("OmpFork", &[("threads", Small)]),
    ("OmpJoin", &[]),
    ("OmpAcquireLock", &[("lock", Small), ("order", Small)]),
    ("OmpReleaseLock", &[("lock", Small), ("order", Small)]),
    ("OmpTaskCreate", &[("task", Large)]),
    ("OmpTaskSwitch", &[("task", Large)]),
    ("OmpTaskComplete", &[("task", Large)]),
    ("Metric", &[("metric", Id(Metric)), ("count", Byte), ("value_type", Byte), ("bits", Large)]),
    ("ParameterString", &[("parameter", Id(Parameter)), ("string", Id(String))]),
    ("ParameterInt", &[("parameter", Id(Parameter)), ("value", Large)]),
    ("ParameterUnsignedInt", &[("parameter", Id(Parameter)), ("value", Large)]),
    ("RmaWinCreate", &[("window", Id(Window))]),
    ("RmaWinDestroy", &[("window", Id(Window))]),
    ("RmaCollectiveBegin", &[]),
    ("RmaCollectiveEnd", &[("op", Byte), ("sync_level", Small), ("window", Id(Window)), ("root", Small), ("sent", Large), ("received", Large)]),
    ("RmaGroupSync", &[("sync_level", Small), ("window", Id(Window)), ("group", Id(Group))]),
    ("RmaRequestLock", &[("window", Id(Window)), ("remote", Small), ("lock", Large), ("lock_kind", Byte)]),
    ("RmaAcquireLock", &[("window", Id(Window)), ("remote", Small), ("lock", Large), ("lock_kind", Byte)]),
    ("RmaTryLock", &[("window", Id(Window)), ("remote", Small), ("lock", Large), ("lock_kind", Byte)]),
    ("RmaReleaseLock", &[("window", Id(Window)), ("remote", Small), ("lock", Large)]),
    ("RmaSync", &[("window", Id(Window)), ("remote", Small), ("sync_kind", Byte)]),
    ("RmaWaitChange", &[("window", Id(Window))]),
    ("RmaPut", &[("window", Id(Window)), ("remote", Small), ("bytes", Large), ("match", Large)]),
    ("RmaGet", &[("window", Id(Window)), ("remote", Small), ("bytes", Large), ("match", Large)]),
    ("RmaAtomic", &[("window", Id(Window)), ("remote", Small), ("atomic_kind", Byte), ("sent", Large), ("received", Large), ("match", Large)]),
    ("RmaOpCompleteBlocking", &[("window", Id(Window)), ("match", Large)]),
    ("RmaOpCompleteNonBlocking", &[("window", Id(Window)), ("match", Large)]),
    ("RmaOpTest", &[("window", Id(Window)), ("match", Large)]),
    ("RmaOpCompleteRemote", &[("window", Id(Window)), ("match", Large)]),
    ("ThreadFork", &[("paradigm", Byte), ("threads", Small)]),
    ("ThreadJoin", &[("paradigm", Byte)]),
    ("ThreadTeamBegin", &[("team", Id(Comm))]),
    ("ThreadTeamEnd", &[("team", Id(Comm))]),
    ("ThreadAcquireLock", &[("paradigm", Byte), ("lock", Small), ("order", Small)]),
    ("ThreadReleaseLock", &[("paradigm", Byte), ("lock", Small), ("order", Small)]),
    ("ThreadTaskCreate", &[("team", Id(Comm)), ("creator", Small), ("generation", Small)]),
    ("ThreadTaskSwitch", &[("team", Id(Comm)), ("creator", Small), ("generation", Small)]),
    ("ThreadTaskComplete", &[("team", Id(Comm)), ("creator", Small), ("generation", Small)]),
    ("ThreadCreate", &[("contingent", Id(Comm)), ("sequence", Large)]),
    ("ThreadBegin", &[("contingent", Id(Comm)), ("sequence", Large)]),
    ("ThreadWait", &[("contingent", Id(Comm)), ("sequence", Large)]),
    ("ThreadEnd", &[("contingent", Id(Comm)), ("sequence", Large)]),
    ("CallingContextEnter", &[("context", Id(Context)), ("unwind_distance", Small)]),
    ("CallingContextLeave", &[("context", Id(Context))]),
    ("CallingContextSample", &[("context", Id(Context)), ("unwind_distance", Small), ("generator", Id(Generator))]),
    ("IoCreateHandle", &[("handle", Id(Handle)), ("mode", Byte), ("creation_flags", Small), ("status_flags", Small)]),
    ("IoDestroyHandle", &[("handle", Id(Handle))]),
    ("IoDuplicateHandle", &[("old", Id(Handle)), ("new", Id(Handle)), ("status_flags", Small)]),
    ("IoSeek", &[("handle", Id(Handle)), ("requested", Large), ("whence", Byte), ("result", Large)]),
    ("IoChangeStatusFlags", &[("handle", Id(Handle)), ("status_flags", Small)]),
    ("IoDeleteFile", &[("io_paradigm", Byte), ("iofile", Id(File))]),
    ("IoOperationBegin", &[("handle", Id(Handle)), ("mode", Byte), ("flags", Small), ("bytes", Large), ("match", Large)]),
    ("IoOperationTest", &[("handle", Id(Handle)), ("match", Large)]),
    ("IoOperationIssued", &[("handle", Id(Handle)), ("match", Large)]),
    ("IoOperationComplete", &[("handle", Id(Handle)), ("bytes", Large), ("match", Large)]),
    ("IoOperationCancelled", &[("handle", Id(Handle)), ("match", Large)]),
    ("IoAcquireLock", &[("handle", Id(Handle)), ("lock_kind", Byte)]),
    ("IoReleaseLock", &[("handle", Id(Handle)), ("lock_kind", Byte)]),
    ("IoTryLock", &[("handle", Id(Handle)), ("lock_kind", Byte)]),
    ("ProgramBegin", &[("program", Id(String)), ("count", Small), ("argument", Id(String))]),
    ("ProgramEnd", &[("exit_status", Large)]),
    ("NonBlockingCollectiveRequest", &[("request", Large)]),
    ("NonBlockingCollectiveComplete", &[("op", Byte), ("comm", Id(Comm)), ("root", Small), ("sent", Large), ("received", Large), ("request", Large)]),
    ("CommCreate", &[("comm", Id(Comm))]),
    ("CommDestroy", &[("comm", Id(Comm))]),
    ("MpiProbe", &[("sender", Small), ("comm", Id(Comm)), ("tag", Small), ("message", Large)]),
    ("MpiMrecv", &[("message", Large), ("bytes", Large)]),
    ("MpiImrecvRequest", &[("message", Large), ("request", Large)]),
    ("MpiImrecv", &[("request", Large), ("bytes", Large)]),
];
