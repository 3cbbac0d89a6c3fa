//! Indexes and ranks records. `--cfg NAME` plants one regression.

use std::hint::black_box;

#[inline(always)]
fn fingerprint(records: &[u64]) -> u64 {
    let stride = if cfg!(inlined) { 1 } else { 6 };
    let mix = |sum: u64, record: &u64| sum.wrapping_mul(31).wrapping_add(*record) ^ (sum >> 9);
    records.iter().step_by(stride).fold(0, mix)
}

#[inline(never)]
fn median(records: &[u64]) -> u64 {
    let mut sample = records[..60_000].to_vec();
    sample.sort_unstable();
    sample[sample.len() / 2]
}

#[inline(never)]
fn count_known(records: &[u64], known: &[u64]) -> usize {
    let is_known = |record: &&u64| {
        if cfg!(linear) {
            known.iter().any(|own| own == *record)
        } else {
            known.binary_search(record).is_ok()
        }
    };
    records[..20_000].iter().filter(is_known).count()
}

fn main() {
    let records: Vec<u64> =
        (0..1_000_000_u64).map(|at| at.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    let known: Vec<u64> = (0..200).collect();
    let mut sum = 0;
    for _ in 0..60 {
        let records = black_box(&records);
        sum ^=
            fingerprint(records) ^ median(records) ^ count_known(records, black_box(&known)) as u64;
    }
    println!("{sum}");
}
