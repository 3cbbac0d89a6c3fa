//! The requests that write single files of any shape, outside a session.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::request::{Request, reply};
use crate::formats::rabbit::{KeyTable, Layout, Writer, get_log, raw_result};
use crate::model::{FieldError, Map, Value};
use crate::support::Result;

/// A writer for each directory, since it remembers the keys of its YAML files.
#[derive(Default)]
pub(super) struct Tables(HashMap<PathBuf, Writer>);

impl Tables {
    /// `None` if the request is not one of these.
    pub(super) fn answer(&mut self, op: &str, request: &mut Request) -> Option<Result<Map>> {
        Some(match op {
            "write_csv" => self.write(request, write_csv),
            "write_yaml" => self.write(request, write_yaml),
            "get_log" => log_sections(request),
            "raw_result" => raw_result(request),
            _ => return None,
        })
    }

    fn write(
        &mut self,
        request: &mut Request,
        write: fn(&mut Writer, &str, &mut Request) -> Result<()>,
    ) -> Result<Map> {
        let path: PathBuf = request.take("path")?;
        let dir = path.parent().unwrap_or(Path::new("."));
        let guard_formulas = request.take::<Option<bool>>("guard_formulas")? != Some(false);
        let layout = Layout { guard_formulas, ..Layout::default() };
        let overwrite = request.take::<Option<bool>>("overwrite")? == Some(true);
        let writer = self.0.remove(dir).unwrap_or_else(|| Writer::new(dir));
        let mut writer = writer.layout(layout).overwrite(overwrite);
        write(&mut writer, &path.file_name().unwrap_or_default().to_string_lossy(), request)?;
        self.0.insert(dir.to_owned(), writer);
        reply([])
    }
}

fn write_csv(writer: &mut Writer, file_name: &str, request: &mut Request) -> Result<()> {
    let keys = KeyTable::of(request.take::<Vec<String>>("columns")?);
    writer.write_csv(file_name, &request.take::<Vec<Map>>("rows")?, &keys)
}

fn write_yaml(writer: &mut Writer, file_name: &str, request: &mut Request) -> Result<()> {
    match request.take("content")? {
        Value::Map(map) => writer.write_yaml(file_name, &map),
        Value::Pairs(pairs) => writer
            .write_yaml_pairs(file_name, pairs.iter().map(|(key, value)| (key.clone(), value))),
        Value::List(items) => writer.write_yaml_list(file_name, &items),
        other => Err(FieldError::mismatch("an object or a list", &other).within("content").into()),
    }
}

fn log_sections(request: &mut Request) -> Result<Map> {
    let sections = get_log(request.take::<PathBuf>("path")?)?.into_iter();
    let pairs = sections.map(|(name, text)| Value::List(vec![name.into(), text.into()]));
    reply([("sections", Value::List(pairs.collect()))])
}

fn raw_result(request: &mut Request) -> Result<Map> {
    let return_code = request.take("return_code")?;
    let is_full = request.take::<Option<bool>>("full")? == Some(true);
    let limit = Layout::standard().raw_result_limit.filter(|_| !is_full);
    let text = match request.take::<Option<PathBuf>>("path")? {
        Some(log) => raw_result::of_log(&log, &log, return_code, limit)?,
        None => raw_result::without_log(return_code),
    };
    reply([("raw_result", text.into())])
}
