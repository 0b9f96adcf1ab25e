//! The reference's counters of a rule, which count hits rather than calls.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::decision::{Binding, Descriptor, Intent, Verdict};

#[derive(Default)]
pub struct Hits {
    within: AtomicU64,
    near: AtomicU64,
    /// The whole cost of descriptors that were over. With `within`, it makes the total.
    not_within: AtomicU64,
    over: AtomicU64,
    shadow: AtomicU64,
    negative: AtomicU64,
}

impl Hits {
    /// Counts a descriptor against the limit that bound it.
    #[inline]
    pub fn add(&self, descriptor: &Descriptor, verdict: Verdict, binding: &Binding<'_>, near_ratio: f32) {
        // No limit is larger, and a few absurd costs would otherwise wrap the counters.
        let cost = descriptor.cost.min(u32::MAX.into());
        if matches!(descriptor.intent, Intent::Refund { .. }) {
            // A refund of everything states no amount.
            return add(&self.negative, if descriptor.cost > cost { 0 } else { cost });
        }
        let limit = u64::from(binding.max);
        let after = if binding.charged { binding.used } else { binding.used + cost };
        let before = after.saturating_sub(cost);
        if verdict == Verdict::Within || binding.charged {
            let threshold = (binding.max as f32 * near_ratio) as u64;
            add(&self.near, after.min(limit).saturating_sub(before.max(threshold)));
        }
        if verdict == Verdict::Within {
            return add(&self.within, cost);
        }
        // A hit that is refused without being charged is refused whole.
        let over =
            if binding.charged && after > limit && !binding.locked_out { after - before.max(limit) } else { cost };
        add(&self.not_within, cost);
        add(&self.over, over);
        if verdict == Verdict::OverInShadow {
            add(&self.shadow, over);
        }
    }

    pub fn total(&self) -> u64 {
        self.within.load(Relaxed) + self.not_within.load(Relaxed)
    }

    pub fn is_used(&self) -> bool {
        self.total() > 0 || self.negative.load(Relaxed) > 0
    }

    /// Each counter by its name. The two that most rules never use are left out until they are.
    pub fn read(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        let usual = [
            ("total_hits", self.total()),
            ("within_limit", self.within.load(Relaxed)),
            ("near_limit", self.near.load(Relaxed)),
            ("over_limit", self.over.load(Relaxed)),
        ];
        let rare = [("shadow_mode", self.shadow.load(Relaxed)), ("total_negative_hits", self.negative.load(Relaxed))];
        usual.into_iter().chain(rare.into_iter().filter(|&(_, count)| count > 0))
    }
}

#[inline]
fn add(counter: &AtomicU64, amount: u64) {
    if amount > 0 {
        counter.fetch_add(amount, Relaxed);
    }
}
