//! What all pages share: an overview, views that open by name, and the file or site that holds them.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use indexmap::IndexMap;

use super::table::BADGES;
use crate::support::{IoContext, OwnFile, Result, in_bytes, parallel, publish_bytes};

/// Past so many views or bytes, the views are compressed and need the script.
const MOST_UNPACKED: (usize, usize) = (100, 5_000_000);
const VIEWS_PER_PACK: usize = 25;
/// A larger file is slow to open, and too large for mail and for many CI services to show.
const LARGEST_FILE: usize = 15_000_000;
const SITE_DATA: &str = "perfscribe-data";
pub(crate) const PAGE_FILE: OwnFile = OwnFile(&[
    "content=\"default-src 'none'; img-src data:;",
    ": performance report</title><style>",
]);
const PACK_START: &str = "document.currentScript.pack = ";
const PACK_FILE: OwnFile = OwnFile(&[PACK_START]);

/// What opens in the place of the overview, such as one test.
pub(super) struct View {
    pub(super) address: String,
    pub(super) html: String,
}

#[derive(Default)]
pub(super) struct Content {
    pub(super) overview: String,
    pub(super) views: Vec<View>,
    /// On a page of trends, the JSON that all its charts share.
    pub(super) timeline: Option<String>,
    pub(super) warnings: Vec<String>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: &'a str,
    content: &'a Content,
    unpacked: &'a [(String, String)],
    /// The text of each pack or, in a site, the path of its file.
    packs: &'a [String],
    is_site: bool,
}

/// The 32-bit FNV-1a hash, by which the script too finds the pack of an address.
fn hash(address: &str) -> u32 {
    address
        .bytes()
        .fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

/// Each pack has addresses and views in turn, each ended by a NUL, which escaping keeps out of them.
fn packed(views: Vec<(String, String)>) -> Vec<String> {
    let mut packs = vec![Vec::new(); views.len().div_ceil(VIEWS_PER_PACK)];
    let count = packs.len();
    views.into_iter().for_each(|view| packs[hash(&view.0) as usize % count].push(view));
    parallel::map(packs, |views| {
        let mut pack = GzEncoder::new(Vec::new(), Compression::new(3));
        let written =
            views.iter().try_for_each(|(address, html)| write!(pack, "{address}\0{html}\0"));
        BASE64_STANDARD
            .encode(written.and_then(|()| pack.finish()).expect("writing to memory cannot fail"))
    })
}

impl Content {
    /// Puts earlier warnings before its own.
    pub(super) fn after(mut self, warnings: Vec<String>) -> Self {
        self.warnings.splice(..0, warnings);
        self
    }

    /// Returns the file to open.
    pub(super) fn write(
        mut self,
        title: &str,
        output: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<PathBuf> {
        let mut views = IndexMap::<String, String>::new();
        for View { address, html } in std::mem::take(&mut self.views) {
            views.entry(address).and_modify(|known| *known += &html).or_insert(html);
        }
        let size = |parts: &mut dyn Iterator<Item = &String>| parts.map(String::len).sum::<usize>();
        let is_small =
            views.len() <= MOST_UNPACKED.0 && size(&mut views.values()) <= MOST_UNPACKED.1;
        let views = Vec::from_iter(views);
        let (unpacked, packs) =
            if is_small { (views, Vec::new()) } else { (Vec::new(), packed(views)) };
        let page =
            Page { title, content: &self, unpacked: &unpacked, packs: &packs, is_site: false };

        let size = self.overview.len() + size(&mut packs.iter());
        let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
        // Scripts count on `-o report` being a file for a single run.
        let may_be_folder = output.extension().is_none() && !output.exists();
        if is_folder || (may_be_folder && (self.timeline.is_some() || size > LARGEST_FILE)) {
            return page.write_site(output);
        }
        warnings.extend((size > LARGEST_FILE).then(|| {
            format!(
                "the page has {}; `-o DIR/` writes a site that opens sooner",
                in_bytes(size as f64)
            )
        }));
        publish_bytes(output, page.to_string().as_bytes()).map(|()| output.to_owned())
    }
}

impl Page<'_> {
    /// A pack's name comes from its content, so the old site stays whole until its index is replaced.
    fn write_site(self, folder: &Path) -> Result<PathBuf> {
        let index = folder.join("index.html");
        PAGE_FILE.check_replaceable(&index)?;
        let write = |pack: &String| {
            let path =
                format!("{SITE_DATA}/{:016x}.js", xxhash_rust::xxh3::xxh3_64(pack.as_bytes()));
            // A page from `file://` may load scripts, but no other files.
            let script = format!("{PACK_START}\"{pack}\";\n");
            publish_bytes(&folder.join(&path), script.as_bytes()).map(|()| path)
        };
        let paths = parallel::map(self.packs, write).into_iter().collect::<Result<Vec<_>>>()?;
        publish_bytes(
            &index,
            Page { packs: &paths, is_site: true, ..self }.to_string().as_bytes(),
        )?;

        let current = HashSet::<PathBuf>::from_iter(paths.iter().map(|path| folder.join(path)));
        for entry in folder.join(SITE_DATA).read_dir().into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            let stem = name.to_str().and_then(|name| name.strip_suffix(".js")).unwrap_or_default();
            let is_stale = stem.len() == 16
                && u64::from_str_radix(stem, 16).is_ok()
                && !current.contains(&path);
            if is_stale && PACK_FILE.check_replaceable(&path).is_ok() {
                std::fs::remove_file(&path).cannot("remove", &path)?;
            }
        }
        Ok(index)
    }
}
