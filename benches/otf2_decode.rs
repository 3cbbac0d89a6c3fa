//! Decodes a trace on one thread, and prints events a second and a sum over them.

use std::time::Instant;

use perfscribe::otf2::{Archive, EventKind};

fn main() -> perfscribe::Result<()> {
    let Some(path) = std::env::args().nth(1).filter(|path| path != "--bench") else {
        return Ok(());
    };
    let archive = Archive::open(path)?;
    let (began, mut count, mut sum) = (Instant::now(), 0_u64, 0_u64);
    for id in archive.definitions().locations.keys() {
        for event in archive.events(*id)? {
            let event = event?;
            if let EventKind::Enter { region } | EventKind::Leave { region } = event.kind {
                sum = sum.wrapping_add(event.time ^ u64::from(region));
            }
            count += 1;
        }
    }
    println!("{} {sum}", count as f64 / began.elapsed().as_secs_f64());
    Ok(())
}
