use super::tables::{BYTES_KEPT, HEAVIEST_KEPT, LATEST_KEPT, LATEST_OF_A_SHAPE};
use super::*;
use crate::entry::Entry;
use crate::limiter::SECOND;

const START: Micros = 6000 * SECOND;

#[test]
fn a_quiet_stream_is_taken_whole_and_a_busy_one_is_thinned_without_bias() {
    fastrand::seed(1);
    let sampler = Sampler::default();
    assert!((0..1000).all(|event| sampler.draw(START + event * SECOND / 100) == Some(1)));
    let weights: Vec<_> = (0..2_000_000).filter_map(|event| sampler.draw(2 * START + event * 5)).collect();
    assert!(weights.len() < 16_000, "{} samples", weights.len());
    assert!((1_900_000..2_100_000).contains(&weights.iter().sum::<u64>()));
    assert_eq!(sampler.draw(3 * START), Some(1));
}

#[test]
fn a_heavy_key_stands_out_of_a_flood_and_is_forgotten_after_two_minutes() {
    let mut table = Heaviest::default();
    for call in 0..20_000u64 {
        let id = if call % 50 == 0 && call >= 5000 { 0 } else { call + 1 };
        table.add(id, "shop", &[Entry::new("user", id.to_string())], 1, START);
    }
    let ranking = table.clone().ranking(START + 119 * SECOND);
    assert_eq!((ranking.len(), ranking[0].count, ranking[1].count), (HEAVIEST_KEPT, 300, 1));
    assert_eq!(ranking[0].key.entries, [Entry::new("user", "0")]);
    assert!(table.ranking(START + 120 * SECOND).is_empty());
}

#[test]
fn one_mistake_with_many_values_does_not_push_out_the_others() {
    let mut table = Latest::default();
    table.add(0, 0, "shop", &[Entry::new("rare", "")], 1, START);
    (1..1000).for_each(|id| table.add(id, 1, "shop", &[Entry::new("usr", id.to_string())], 1, START + id));
    let listing = table.clone().listing();
    assert_eq!(
        (listing.len(), &listing[LATEST_OF_A_SHAPE].key.entries[0].key[..]),
        (LATEST_OF_A_SHAPE + 1, &b"rare"[..])
    );

    let huge = [Entry::new("k", "v".repeat(60_000)), Entry::new("k", "v")];
    (1000..2000).for_each(|id| table.add(id, id, "shop", &huge, 1, START + id));
    let listing = table.listing();
    let kept: usize = listing[0].key.entries.iter().map(|entry| entry.key.len() + entry.value.len()).sum();
    assert_eq!((listing.len(), listing[0].key.is_cut, kept + "shop".len()), (LATEST_KEPT, true, BYTES_KEPT));
}
