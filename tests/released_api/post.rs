//! `perfscribe::post`.

use std::path::{Path, PathBuf};

use perfscribe::post::{Iterlog, Nvbench, Otf2, PostProcessor, Processed, Vacc};
use perfscribe::{Result, Test};

implements! { Iterlog: Default + PostProcessor }
implements! { Nvbench: Default + PostProcessor }
implements! { Otf2: Default + PostProcessor }
implements! { Vacc: Default + PostProcessor }

fields! { Iterlog => plot: Option<PathBuf> }
const _: fn(&Iterlog, &[PathBuf]) -> Result<Processed> = Iterlog::process;
const _: fn(&Processed, &mut Test) = Processed::attach;

fn processed_record(it: &Processed, dir: impl AsRef<Path>) -> Result<Vec<String>> {
    Processed::record(it, dir)
}
