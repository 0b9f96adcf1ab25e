//! Acts on the changes that were made through any replica.

use std::collections::HashMap;
use std::sync::Arc;

use ration_proto::admin::Key;

use super::keys::{entries_of, unpack};
use super::overrides;
use crate::board::{Notice, OUTDATED, OVERRIDE};
use crate::decision::Decider;

/// Has a key's counters read again when it is reset or overridden, so that no credit or denial outlives that.
pub async fn run(decider: Arc<Decider>) {
    let (mut resets, mut overridden) = (HashMap::new(), HashMap::new());
    loop {
        follow(&decider, OUTDATED, &mut resets, |notice| unpack(&notice.value));
        follow(&decider, OVERRIDE, &mut overridden, |notice| Some(overrides::read(notice)?.1));
        decider.board.changed().await;
    }
}

fn follow(decider: &Decider, topic: &str, seen: &mut HashMap<String, Notice>, key_of: fn(&Notice) -> Option<Key>) {
    let (notices, snapshot) = (decider.board.notices(topic), decider.snapshot());
    let news = notices.iter().filter(|&(name, notice)| seen.get(name) != Some(notice));
    for key in news.filter_map(|(_, notice)| key_of(notice)) {
        if let Some(domain) = snapshot.rules().and_then(|rules| rules.domain(&key.domain)) {
            decider.outdate(&decider.counters_of(domain, &entries_of(&key)));
        }
    }
    *seen = notices;
}
