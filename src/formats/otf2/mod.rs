//! Reads OTF2 1.x to 3.x traces, without libotf2.
//!
//! ```
//! use perfscribe::otf2::{Archive, EventKind};
//!
//! let archive = Archive::open("tests/fixtures/otf2/plain")?;
//! let definitions = archive.definitions();
//! for location in definitions.locations.values() {
//!     for event in archive.events(location.id)? {
//!         let event = event?;
//!         if let EventKind::Enter { region } = event.kind {
//!             println!("{:?} {} {}", location.rank, event.time, definitions.regions[&region].name);
//!         }
//!     }
//! }
//! # Ok::<(), perfscribe::Error>(())
//! ```

mod anchor;
mod counters;
mod cursor;
mod definitions;
mod events;
mod exchanges;
mod layouts;
mod local;
mod ranks;
mod records;

use std::path::{Path, PathBuf};

pub use definitions::{Definitions, Location, LocationKind, Region};
pub use events::{Event, EventKind, Events, Message};
pub(crate) use exchanges::{Collective, Exchange};
pub use layouts::Record;

use self::anchor::Anchor;
use crate::support::Result;

/// A trace whose global definitions are read. It holds no file open.
#[derive(Debug)]
pub struct Archive {
    anchor: Anchor,
    definitions: Definitions,
    warnings: Vec<String>,
}

impl Archive {
    /// Opens an anchor file of any name, or the directory that holds one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let anchor = Anchor::find(path.as_ref())?;
        let (definitions, warnings) = Definitions::read(&anchor)?;
        Ok(Self { anchor, definitions, warnings })
    }

    /// The major, minor and patch version of the library that wrote it.
    pub fn version(&self) -> [u8; 3] {
        self.anchor.version
    }

    /// The global definitions.
    pub fn definitions(&self) -> &Definitions {
        &self.definitions
    }

    /// Damage in the definitions that was worked around.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// One location's events in their order, with global ids and corrected times.
    pub fn events(&self, location: u64) -> Result<Events<'_>> {
        Events::open(self, location)
    }

    /// Whether a file that exists is one of its own.
    pub(crate) fn owns(&self, path: &Path) -> bool {
        let stem = &self.anchor.stem;
        let own = [self.anchor.path.clone(), stem.with_added_extension("def"), stem.clone()];
        let Ok(path) = path.canonicalize() else { return false };
        let is_data = path.extension().is_none_or(|end| end == "evt" || end == "def");
        let mut own = own.iter().filter_map(|own| own.canonicalize().ok());
        own.any(|own| path == own || (is_data && path.starts_with(&own)))
    }

    pub(crate) fn event_file(&self, location: u64) -> PathBuf {
        self.anchor.stem.join(format!("{location}.evt"))
    }
}
