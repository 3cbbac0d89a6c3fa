//! `perfscribe schema`.

use crate::cli::console;
use crate::ingest::schema::{schema, schema_names};
use crate::render::table::Align::Left;
use crate::render::table::Table;
use crate::support::Result;

/// Print the JSON Schema of a file, or list the schemas
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  perfscribe schema gpu_monitoring > gpu_monitoring.schema.json")]
pub(crate) struct Arguments {
    /// The schema, or a file that it describes
    name: Option<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let mut list = Table::new(&[("", Left), ("", Left)]);
    schema_names().for_each(|(name, files)| list.add([name, files].map(str::to_owned)));
    let text = arguments.name.as_deref().map_or_else(|| Ok(list.render(0)), schema)?;
    console::print(&text).map(|()| 0)
}
