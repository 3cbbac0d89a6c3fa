//! Options that several subcommands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::console::printable;
use super::project;
use crate::formats::rabbit::{Format, Layout};
use crate::journal::Settings;
use crate::measure::command::command_line;
use crate::model::{RunLabels, SessionProperties, nearest};
use crate::sensors::gpu::{Clocks, Gpus};
use crate::sensors::host::default_labels;
use crate::session::{Session, SessionBuilder};
use crate::support::Result;

#[derive(clap::Args)]
#[command(next_help_heading = "Run directory")]
pub(super) struct Files {
    /// The run directory; results are added to what it holds
    #[arg(short, long = "output", value_name = "DIR", default_value = "perf-results")]
    pub(super) output: PathBuf,
    /// The RABBIT formats to write
    #[arg(long, value_delimiter = ',', default_value = "csv,yaml", value_parser = format_parser(), help_heading = "RABBIT files")]
    format: Vec<Format>,
    /// Write only these source keys of each test
    #[arg(long, value_name = "KEYS", value_delimiter = ',', help_heading = "RABBIT files")]
    include_keys: Option<Vec<String>>,
    /// Put PREFIX/ before the name of each metric's row, as CI stages do
    #[arg(long, value_name = "PREFIX", help_heading = "RABBIT files")]
    test_prefix: Option<String>,
    /// Keep the whole log in raw_result, past the 131,072 characters that Python's csv reads
    #[arg(long, help_heading = "RABBIT files")]
    full_raw_result: bool,
    /// Put no apostrophe before text that a spreadsheet would run
    #[arg(long, help_heading = "RABBIT files")]
    no_formula_guard: bool,
    /// Join the run with this id
    #[arg(long, value_name = "ID", env = "PERFSCRIBE_RUN_ID")]
    run_id: Option<String>,
    /// Write only the journal, for `export` to build the RABBIT files from [default: for jobs on several nodes]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "RABBIT files")]
    journal_only: Option<bool>,
    #[command(flatten)]
    pub(super) labels: Labels,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What the run belongs to")]
pub(super) struct Labels {
    /// A setup to keep apart from others on this machine, such as gcc [default: $PERFSCRIBE_ENVIRONMENT]
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// The runs that measure one commit together [default: $PERFSCRIBE_BATCH, or the CI pipeline]
    #[arg(long, value_name = "NAME")]
    batch: Option<String>,
    /// This run's job in its batch [default: $PERFSCRIBE_SHARD, or the CI job]
    #[arg(long, value_name = "NAME")]
    shard: Option<String>,
}

impl Labels {
    fn given(&self) -> RunLabels {
        RunLabels {
            environment: self.environment.clone(),
            batch: self.batch.clone(),
            shard: self.shard.clone(),
        }
    }

    pub(super) fn given_or_default(&self) -> RunLabels {
        self.given().or(default_labels())
    }

    /// Labels a session from the input. What it states yields to the flags, but not to a default.
    pub(super) fn apply(&self, session: &mut SessionProperties) {
        session.set_labels(self.given().or(session.labels()).or(default_labels()));
    }
}

pub(super) fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["csv", "yaml"])
        .map(|name| if name == "csv" { Format::Csv } else { Format::Yaml })
}

impl Files {
    pub(super) fn settings(&self) -> Settings {
        let standard = Layout::default();
        let keys = |keys: &Vec<String>| {
            keys.iter().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()).collect()
        };
        let mut formats = standard.formats.clone();
        formats.retain(|format| self.format.contains(format));
        let layout = Layout {
            formats,
            include_keys: self.include_keys.as_ref().map(keys),
            test_prefix: self.test_prefix.clone(),
            raw_result_limit: standard.raw_result_limit.filter(|_| !self.full_raw_result),
            guard_formulas: !self.no_formula_guard,
            ..standard
        };
        let run_id = self.run_id.clone().filter(|id| !id.is_empty());
        let labels = self.labels.given_or_default();
        Settings { layout, run_id, journal_only: self.journal_only, labels }
    }

    /// A warning for each of `--include-keys` that is neither a source key nor among `extra`.
    pub(super) fn unknown_keys<'a>(&self, extra: impl Iterator<Item = &'a String>) -> Vec<String> {
        let layout = self.settings().layout;
        let sources = layout.test_description.iter().chain(layout.test_result.iter());
        let known = Vec::from_iter(sources.map(|(key, _)| key).chain(extra.map(|key| &**key)));
        let unknown = layout.include_keys.iter().flatten().filter(|key| !known.contains(&&key[..]));
        let warn = |key: &String| {
            let advice = nearest(key, &known)
                .map_or(String::new(), |near| format!("; did you mean `{near}`?"));
            format!("--include-keys: `{key}` is no source key, so it adds no column{advice}")
        };
        unknown.map(warn).collect()
    }

    /// The run directory, as it would be typed.
    pub(super) fn quoted_output(&self) -> String {
        printable(&command_line(&[self.output.clone().into()]))
    }

    /// The last line of a command's output, which says where the results are.
    pub(super) fn closing_line(&self, journal_only: bool) -> String {
        let dir = self.quoted_output();
        if journal_only {
            format!("Recorded in the journal; `perfscribe export {dir}` builds the RABBIT files\n")
        } else {
            format!("Recorded in {dir}\n")
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "GPUs")]
pub(super) struct Sampling {
    /// visible (as CUDA_VISIBLE_DEVICES has it), all, none, or nvidia-smi's indices or UUIDs
    #[arg(long, value_name = "LIST", default_value = "visible")]
    gpus: Gpus,
    /// Milliseconds between samples
    #[arg(long, value_name = "MS", default_value = "100", value_parser = milliseconds)]
    interval: Duration,
    /// Keep every sample in the RABBIT files, not one a second after the first minute
    #[arg(long)]
    no_thinning: bool,
    /// Hold the GPUs' clocks at these MHz meanwhile; it takes root
    #[arg(long, value_name = "SM[,MEM]")]
    lock_clocks: Option<Clocks>,
    /// Leave them locked at the end, since a reset also removes an administrator's lock
    #[arg(long, requires = "lock_clocks")]
    keep_clocks: bool,
}

impl Sampling {
    pub(super) fn session(&self, files: &Files) -> Result<SessionBuilder> {
        let Settings { layout, run_id, .. } = files.settings();
        let mut builder = Session::builder(&files.output).layout(layout);
        let more_software = project::more_software()?;
        builder =
            builder.labels(files.labels.given()).workload(|it| it.more_software = more_software);
        builder = builder.gpus(self.gpus.clone()).interval(self.interval);
        if self.no_thinning {
            builder = builder.thin_after(None);
        }
        if let Some(clocks) = self.lock_clocks {
            builder = builder.lock_clocks(clocks).keep_clocks(self.keep_clocks);
        }
        if let Some(journal_only) = files.journal_only {
            builder = builder.journal_only(journal_only);
        }
        if let Some(id) = run_id {
            builder = builder.run_id(id);
        }
        Ok(builder)
    }
}

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.filter(|span| !span.is_zero())
        .ok_or_else(|| "expected a number above 0, without a unit".to_owned())
}

fn milliseconds(text: &str) -> Result<Duration, String> {
    seconds(text).map(|span| span / 1000)
}
