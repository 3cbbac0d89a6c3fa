//! `perfscribe explain`.

use std::path::PathBuf;

use super::profile::Reading;
use crate::cli::console;
use crate::cli::post::with_progress;
use crate::cli::project;
use crate::judge::compare::{Gate, Sides};
use crate::judge::explain::{Explanation, Stacks};
use crate::measure::paired::profiles_folder;
use crate::model::{Profile, Side};
use crate::post::Progress;
use crate::post::profile::{ProfileSet, attached_profiles, holds_profiles, losses};
use crate::render::parts::Listing;
use crate::render::report::{MOST_FLAME_GRAPHS, write_explanations};
use crate::support::{Coded, CodedNote, Error, Result};

/// Say which kernels, operators, functions or waits made it slower
///
/// Ranks the parts of two sides by the time that they added, and holds each against its own noise
/// where a side has several profiles or runs. It gives no verdict, and exits 0 unless a side cannot be used.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  perfscribe explain --base old/*.json.gz --new new/*.json.gz -o why.html
  perfscribe explain --base perf-history --new perf-results --test '*decode*'")]
pub(crate) struct Arguments {
    /// Profiles or folders of them; or run directories or a history whose tests have parts
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    base: Vec<PathBuf>,
    /// The same, to be explained
    #[arg(long, required = true, num_args = 1.., value_name = "PATH")]
    new: Vec<PathBuf>,
    /// Only the tests whose name matches; `*` is any text
    #[arg(long, value_name = "PATTERN")]
    test: Option<String>,
    /// How many parts to list for each test
    #[arg(long, value_name = "N", default_value_t = Listing::default().top)]
    top: usize,
    /// List every part, the unchanged ones too
    #[arg(long)]
    all: bool,
    /// Print every part that changed as JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Print Markdown that fits a GitHub step summary or comment
    #[arg(long)]
    markdown: bool,
    /// Also write a page, with a chart of the added time and a differential flame graph
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// A TOML file with the rules that make parts of your own timers
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    runs: super::compare::ChosenRuns,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    let paths = || arguments.base.iter().chain(&arguments.new);
    let (profiles, results): (Vec<&PathBuf>, Vec<&PathBuf>) =
        paths().partition(|path| holds_profiles(path));
    let (explanations, notes) = if profiles.is_empty() {
        arguments.of_results()?
    } else if let Some(other) = results.iter().find(|path| path.is_dir()) {
        let reason = format!(
            "it holds no profile, and {} does; give profiles on both sides, or record them with `perfscribe profile --record`",
            profiles[0].display()
        );
        return Err(Error::unusable(other, reason));
    } else if arguments.test.is_some() {
        return Err(Error::usage(
            "--test chooses among the tests of runs, and a profile's file has none; leave it out",
        ));
    } else {
        arguments.of_profiles([&arguments.base, &arguments.new])?
    };
    let listing = Listing { top: arguments.top, has_unchanged: arguments.all };
    if let Some(output) = &arguments.output {
        console::wrote(&write_explanations(&explanations, &notes, output)?);
    }
    console::print(&if arguments.json {
        listing.as_json(&explanations, &notes) + "\n"
    } else if arguments.markdown {
        listing.as_markdown(&explanations, &notes, 0)
    } else {
        listing.as_text(&explanations, &notes, console::palette())
    })?;
    Ok(0)
}

type Explained = (Vec<Explanation>, Vec<CodedNote>);

impl Arguments {
    fn of_profiles(&self, paths: [&[PathBuf]; 2]) -> Result<Explained> {
        let [base, new] = with_progress(|progress| {
            paths.map(|paths| self.reading.reader().read_all(paths, progress))
        });
        let explanation = ProfileSet::explain([base?, new?], None)?;
        console::warn(losses(&explanation.notes));
        Ok((vec![explanation], Vec::new()))
    }

    fn of_results(&self) -> Result<Explained> {
        let gate: Gate = self.runs.apply_to(project::gate(self.config.as_deref())?);
        let mut sides = Sides::load(&self.base, &self.new, &gate)?;
        console::warn(std::mem::take(&mut sides.warnings));
        if sides.used.rounds.is_some() {
            let folders = [Side::Base, Side::New]
                .map(|side| [profiles_folder(&self.new[0], &sides.used.new[0], side)]);
            if folders.iter().all(|[folder]| folder.is_dir()) {
                return self.of_profiles([&folders[0], &folders[1]]);
            }
        }
        let mut explanations = sides.explanations(&gate, self.test.as_deref())?;
        if explanations.is_empty() {
            let which =
                self.test.as_ref().map_or(String::new(), |test| format!(" that matches {test:?}"));
            let message = format!(
                "no test{which} has parts on both sides; record them with --post profile:PATH or \
                 perfscribe.profile(), or give your own timers a part_of"
            );
            return Err(Error::refusal("no_parts", message));
        }
        let urgency = |own: &Explanation| {
            own.parts
                .iter()
                .filter(|part| part.is_cause())
                .map(|part| part.added / own.base)
                .sum::<f64>()
        };
        explanations.sort_by(|left, right| urgency(right).total_cmp(&urgency(left)));
        if self.output.is_some() {
            self.add_originals(&mut explanations, &sides);
        }
        Ok((explanations, sides.notes.iter().map(Coded::coded).collect()))
    }

    /// Runs keep no stacks, but may have the profiles themselves.
    fn add_originals(&self, explanations: &mut [Explanation], sides: &Sides) {
        let base = attached_profiles(&self.base, &sides.used.base);
        let new = attached_profiles(&self.new, &sides.used.new);
        for (index, explanation) in explanations.iter_mut().enumerate() {
            let test = explanation.test.as_deref().unwrap_or_default();
            explanation.files =
                [&base, &new].map(|files| files.get(test).cloned().unwrap_or_default());
            if index >= MOST_FLAME_GRAPHS || explanation.files.iter().any(Vec::is_empty) {
                continue;
            }
            let read = |files: &Vec<PathBuf>| -> Result<[Profile; 1]> {
                let read = self.reading.reader().read_all(files, &Progress::default())?;
                Ok([Profile::sum(&read.profiles)])
            };
            match explanation.files.each_ref().map(read) {
                [Ok(base), Ok(new)] => explanation.stacks = Stacks::of([&base, &new]),
                [Err(error), _] | [_, Err(error)] => console::warn([error.to_string()]),
            }
        }
    }
}
