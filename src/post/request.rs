//! A post-processor that a running test asks for by name.

use std::path::PathBuf;
use std::str::FromStr;

use super::{Iterlog, Nvbench, Otf2, PostProcessor, Processed, Profiles, Vacc};
use crate::session::Test;
use crate::support::{Error, Result};

/// A post-processor that writes all that it can into a folder.
type Make = fn(PathBuf) -> Box<dyn PostProcessor>;

const KINDS: [(&str, Make); 5] = [
    ("iterlog", |folder| {
        let plot = Some(folder.join("iterlog.svg"));
        Box::new(Iterlog { plot, output: Some(folder), ..Iterlog::default() })
    }),
    ("vacc", |folder| Box::new(Vacc { output: folder, ..Vacc::default() })),
    ("otf2", |folder| {
        let [profile, matrix, heat_map, waits, timeline] =
            ["profile.csv", "matrix.csv", "matrix.svg", "waits.csv", "timeline.svg"]
                .map(|name| Some(folder.join(name)));
        Box::new(Otf2 { profile, matrix, heat_map, waits, timeline, ..Otf2::default() })
    }),
    ("nvbench", |folder| {
        Box::new(Nvbench { plot: Some(folder.join("nvbench.svg")), ..Nvbench::default() })
    }),
    ("profile", |_| Box::new(Profiles::default())),
];

/// `KIND:PATH`, as `--post` takes it.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    kind: &'static str,
    make: Make,
    pub(crate) input: PathBuf,
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed =
            text.split_once(':').filter(|(_, path)| !path.is_empty()).and_then(|(name, path)| {
                let (kind, make) = KINDS.into_iter().find(|(kind, _)| *kind == name)?;
                Some(Self { kind, make, input: path.into() })
            });
        let kinds = KINDS.map(|(kind, _)| kind).join(", ");
        parsed.ok_or_else(|| Error::Usage(format!("write KIND:PATH, where KIND is one of {kinds}")))
    }
}

impl Request {
    /// Returns the work as a closure that does not borrow the test, so it can run on another thread.
    pub(crate) fn job(&self, test: &Test) -> impl FnOnce() -> Result<Processed> + Send + use<> {
        let (Self { kind, make, input }, folder) = (self.clone(), test.attachments_folder());
        move || {
            let names = [kind.to_owned()].into_iter().chain((2..).map(|n| format!("{kind}-{n}")));
            let folder = names.map(|name| folder.join(name)).find(|folder| !folder.exists());
            let mut processed = make(folder.unwrap_or_default()).process(&[input])?;
            let Processed { results, warnings, .. } = &mut processed;
            if warnings.iter().any(|warning| warning.contains(" --")) {
                warnings.push(format!(
                    "--post takes no options; for those, run `perfscribe {kind} PATH --record DIR`"
                ));
            }
            for result in results.iter().filter(|it| it.state.is_some() && !it.is_valid()) {
                let (name, reason) =
                    (&result.perf_case_name, result.reason.as_deref().unwrap_or(""));
                warnings.push(format!("the test gets no metrics of {name}: {reason}"));
            }
            Ok(processed)
        }
    }
}
