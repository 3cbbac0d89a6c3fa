//! A harness that counts allocations sees none of perfscribe's while a test runs.

use std::alloc::{GlobalAlloc, Layout, System};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::sleep;
use std::time::Duration;

use perfscribe::Session;

use crate::support::with_simulator;

struct Counting;

static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn assert_none_within(seconds: u64, profile: &str) {
    with_simulator(&[("NVML_SIM_PROFILE", profile), ("TZ", "AAA-5")], |dir| {
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let builder = Session::builder(dir).interval(Duration::from_millis(20));
        let session = builder.thin_after(Some(Duration::from_secs(1))).open().unwrap();
        let other = session.start_on("other", &"1".parse().unwrap()).unwrap();
        let mut test = session.start("t").unwrap();
        let count = test.measure("nap", || {
            let before = ALLOCATIONS.load(Ordering::Relaxed);
            sleep(Duration::from_secs(seconds));
            ALLOCATIONS.load(Ordering::Relaxed) - before
        });
        child.kill().and_then(|()| child.wait()).unwrap();
        let result = test.finish().unwrap();
        other.finish().unwrap();

        assert_eq!(count, 0);
        assert!(result.gpu_usage[0].sample_count > 10);
        assert!(!result.host_usage.unwrap().too_short);
    });
}

#[test]
fn neither_the_samplers_nor_the_heartbeat_allocate() {
    assert_none_within(11, "h100");
}

#[test]
fn nor_do_they_under_mig() {
    assert_none_within(2, "mig");
}

#[test]
fn nor_do_they_on_an_old_driver() {
    assert_none_within(2, "old-driver");
}
