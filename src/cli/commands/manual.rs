//! `perfscribe completions` and `perfscribe man`.

use std::path::PathBuf;

use clap::Command;

use crate::cli::console;
use crate::support::{IoContext, Result};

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
    if let Some(dir) = output {
        let written =
            std::fs::create_dir_all(dir).and_then(|()| clap_mangen::generate_to(command, dir));
        return written.cannot("write in", dir).map(|()| 0);
    }
    let mut page = Vec::new();
    clap_mangen::Man::new(command).render(&mut page).expect("writing to memory cannot fail");
    console::print(&String::from_utf8_lossy(&page)).map(|()| 0)
}
