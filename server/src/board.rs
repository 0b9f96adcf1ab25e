//! Notices that hold for the whole fleet, such as which modes are on. A notice takes effect here at
//! once, and `sync` exchanges it with the other replicas. The latest one of a name wins.

pub mod overrides;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::limiter::{CounterName, Micros, SECOND, Window};

/// The topic whose notices name the modes that are on.
pub const MODE: &str = "mode";
/// The topic of limits set for single keys.
pub const OVERRIDE: &str = "override";
/// The topic that names keys whose counters every replica should read again.
pub const OUTDATED: &str = "outdated";

/// Every replica reads all notices after each change, so a topic holds no more, ended ones included.
pub const MAX_NOTICES: usize = 2000;
/// Long enough for every replica that can reach the store to hear an announcement.
const ANNOUNCED_FOR: Micros = 10 * SECOND;

/// An ended notice is kept this long, to overrule replicas that still hold the one before it.
const KEPT_AFTER_END: Micros = 3600 * SECOND;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub value: String,
    pub set_at: Micros,
    /// `Micros::MAX` for never.
    pub ends_at: Micros,
}

impl Notice {
    pub fn forget_at(&self) -> Micros {
        self.ends_at.saturating_add(KEPT_AFTER_END)
    }
}

/// A topic and a key within it.
pub type NoticeName = (String, String);

type Topics = BTreeMap<String, HashMap<String, Notice>>;

#[derive(Debug, Default)]
pub struct Board {
    topics: ArcSwap<Topics>,
    /// What the store has not confirmed. Its lock also orders changes to `topics`.
    unshared: Mutex<HashMap<NoticeName, Notice>>,
    overrides: ArcSwap<overrides::Index>,
    /// When the last override ends, so that a decision need not look while there is none.
    overrides_end_at: AtomicU64,
    changed: Notify,
}

impl Board {
    pub fn is_posted(&self, topic: &str, key: &str, now: Micros) -> bool {
        self.topics.load().get(topic).and_then(|notices| notices.get(key)).is_some_and(|notice| notice.ends_at > now)
    }

    /// The requests per unit that an operator has set for this counter.
    #[inline]
    pub fn override_of(&self, counter: &CounterName, window: &Window, now: Micros) -> Option<u32> {
        if self.overrides_end_at.load(Relaxed) > now { self.overrides.load().get(counter, window, now) } else { None }
    }

    /// A topic's notices that have not ended.
    pub fn posted(&self, topic: &str, now: Micros) -> HashMap<String, Notice> {
        let mut notices = self.notices(topic);
        notices.retain(|_, notice| notice.ends_at > now);
        notices
    }

    /// A topic's notices, ended ones included.
    pub fn notices(&self, topic: &str) -> HashMap<String, Notice> {
        self.topics.load().get(topic).cloned().unwrap_or_default()
    }

    /// Whether posting under this name keeps its topic within [`MAX_NOTICES`].
    pub fn has_room(&self, topic: &str, key: &str, now: Micros) -> bool {
        self.topics.load().get(topic).is_none_or(|notices| {
            notices.contains_key(key) || notices.values().filter(|kept| kept.forget_at() > now).count() < MAX_NOTICES
        })
    }

    /// Whether the store has confirmed the notice of this name, or a later one.
    pub fn is_shared(&self, topic: &str, key: &str) -> bool {
        !self.unshared.lock().contains_key(&(topic.to_owned(), key.to_owned()))
    }

    /// Waits until the notices may have changed since the last call. It serves one watcher.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Posts news: a notice that has already ended, and is forgotten within seconds.
    pub fn announce(&self, topic: &str, key: &str, value: String, now: Micros) {
        self.post(topic, key, value, (now + ANNOUNCED_FOR).saturating_sub(KEPT_AFTER_END), now);
    }

    /// Posts a notice in place of any of its name. To take one down, post one that ends `now`.
    pub fn post(&self, topic: &str, key: &str, value: String, ends_at: Micros, now: Micros) {
        let mut unshared = self.unshared.lock();
        let mut topics = self.remembered(now);
        let notices = topics.entry(topic.to_owned()).or_default();
        let set_at = notices.get(key).map_or(now, |before| now.max(before.set_at + 1));
        let notice = Notice { value, set_at, ends_at };
        notices.insert(key.to_owned(), notice.clone());
        unshared.retain(|_, notice| notice.forget_at() > now);
        unshared.insert((topic.to_owned(), key.to_owned()), notice);
        self.publish(topics);
    }

    pub fn unshared(&self) -> Vec<(NoticeName, Notice)> {
        self.unshared.lock().iter().map(|(name, notice)| (name.clone(), notice.clone())).collect()
    }

    /// Takes in everything that the store holds. What it lacks, as after a restart, is shared again.
    pub fn merge(&self, stored: HashMap<NoticeName, Notice>, now: Micros) {
        let mut unshared = self.unshared.lock();
        let mut topics = self.remembered(now);
        unshared.clear();
        for (topic, notices) in &topics {
            for (key, notice) in notices {
                let name = (topic.clone(), key.clone());
                if stored.get(&name).is_none_or(|stored| stored.set_at < notice.set_at) {
                    unshared.insert(name, notice.clone());
                }
            }
        }
        for ((topic, key), notice) in stored.into_iter().filter(|(name, _)| !unshared.contains_key(name)) {
            topics.entry(topic).or_default().insert(key, notice);
        }
        self.publish(topics);
    }

    fn publish(&self, topics: Topics) {
        let overrides = overrides::Index::new(topics.get(OVERRIDE).into_iter().flatten());
        self.overrides_end_at.store(overrides.ends_at(), Relaxed);
        self.overrides.store(Arc::new(overrides));
        self.topics.store(Arc::new(topics));
        self.changed.notify_one();
    }

    fn remembered(&self, now: Micros) -> Topics {
        let mut topics = Topics::clone(&self.topics.load());
        topics.values_mut().for_each(|notices| notices.retain(|_, notice| notice.forget_at() > now));
        topics
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_notice_wins_and_ends_on_time() {
        let (first, second) = (Board::default(), Board::default());
        first.post(MODE, "attack", String::new(), Micros::MAX, 10);
        second.post(MODE, "attack", String::new(), 50, 20);
        second.merge(first.unshared().into_iter().collect(), 30);
        first.merge(second.unshared().into_iter().collect(), 30);
        for board in [&first, &second] {
            assert!(board.is_posted(MODE, "attack", 49));
            assert!(!board.is_posted(MODE, "attack", 50));
        }
        assert!(first.unshared().is_empty());
    }

    #[test]
    fn an_override_holds_for_its_own_counter_and_window_until_it_ends() {
        let (board, [own, other]) = (Board::default(), ["a", "b"].map(CounterName::new));
        let fixed = |seconds| Window::Fixed { seconds: std::num::NonZeroU32::new(seconds).unwrap() };
        for (seconds, amount, ends_at) in [(60, 5, 20), (600, 7, 30)] {
            let name = overrides::notice_name(&own, &fixed(seconds));
            board.post(OVERRIDE, &name, overrides::write_value(amount, ""), ends_at, 10);
        }
        let amounts = |name, now| [6, 60, 600, 6000].map(|seconds| board.override_of(name, &fixed(seconds), now));
        assert_eq!(amounts(&own, 19), [None, Some(5), Some(7), None]);
        assert_eq!(amounts(&own, 20), [None, None, Some(7), None]);
        assert_eq!(amounts(&other, 19), [None; 4]);
    }

    #[test]
    fn notices_are_shared_again_with_a_store_that_lost_them() {
        let board = Board::default();
        board.post(MODE, "attack", String::new(), Micros::MAX, 10);
        board.merge(board.unshared().into_iter().collect(), 20);
        board.merge(HashMap::new(), 30);
        assert_eq!(board.unshared().len(), 1);
    }

    #[test]
    fn a_full_topic_has_room_again_once_its_announcements_are_forgotten() {
        let (board, now) = (Board::default(), 2 * KEPT_AFTER_END);
        board.announce(OUTDATED, "0", String::new(), now);
        let notice = board.notices(OUTDATED)["0"].clone();
        board.merge((0..MAX_NOTICES).map(|key| ((OUTDATED.into(), key.to_string()), notice.clone())).collect(), now);
        assert!(board.has_room(OUTDATED, "0", now) && !board.has_room(OUTDATED, "new", now));
        assert!(board.has_room(OUTDATED, "new", now + ANNOUNCED_FOR));
    }
}
