//! `perfscribe completions` and `perfscribe man`.

use std::path::PathBuf;

use clap::Command;

use crate::cli::console;
use crate::support::{OwnFile, Result, publish_bytes};

const MAN_PAGE: OwnFile = OwnFile(&[".el .ds Aq '\n.TH perfscribe"]);

/// Print the completions for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  source <(perfscribe completions bash)")]
pub(crate) struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  perfscribe man -o ~/.local/share/man/man1")]
pub(crate) struct Man {
    /// Write all pages to this directory
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub(crate) fn completions(Completions { shell }: &Completions, mut command: Command) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut command, "perfscribe", &mut script);
    console::print(&String::from_utf8_lossy(&script)).map(|()| 0)
}

pub(crate) fn man(Man { output }: &Man, command: Command) -> Result<u8> {
    // The synopsis that clap_mangen makes leaves out the options' values.
    let command = command.mut_subcommands(|own| {
        let usage = own.clone().render_usage().to_string().replace("Usage: ", "perfscribe ");
        own.override_usage(usage)
    });
    let Some(dir) = output else {
        return console::print(&String::from_utf8_lossy(&page(command).1)).map(|()| 0);
    };
    let mut command = command.disable_help_subcommand(true);
    command.build();
    let pages = all_pages(&command);
    pages.iter().try_for_each(|(name, _)| MAN_PAGE.check_replaceable(&dir.join(name)))?;
    pages.iter().try_for_each(|(name, text)| publish_bytes(&dir.join(name), text))?;
    Ok(0)
}

/// The name of a command's page, and its text.
fn page(command: Command) -> (String, Vec<u8>) {
    let page = clap_mangen::Man::new(command);
    let mut text = Vec::new();
    page.render(&mut text).expect("writing to memory cannot fail");
    (page.get_filename(), text)
}

fn all_pages(command: &Command) -> Vec<(String, Vec<u8>)> {
    let shown = command.get_subcommands().filter(|own| !own.is_hide_set());
    shown.flat_map(all_pages).chain([page(command.clone())]).collect()
}
