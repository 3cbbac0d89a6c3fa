//! `perfscribe schema`.

use super::console;
use super::table::{Align::Left, Table};
use crate::error::Result;
use crate::schema::{schema, schema_names};

/// Print the JSON Schema of a file, or list the schemas
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  perfscribe schema gpu_monitoring > gpu_monitoring.schema.json")]
pub(super) struct Arguments {
    /// The schema, or a file that it describes
    name: Option<String>,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8> {
    let mut list = Table::new(&[("", Left), ("", Left)]);
    schema_names().for_each(|(name, files)| list.add([name, files].map(str::to_owned)));
    let text = arguments.name.as_deref().map_or_else(|| Ok(list.render(0)), schema)?;
    console::print(&text).map(|()| 0)
}
