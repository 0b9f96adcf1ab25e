//! One proxy's buckets.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use ration_proto::envoy::rlqs::BucketId;
use ration_proto::envoy::rlqs::rate_limit_quota_response::{BucketAction, bucket_action};
use ration_proto::envoy::rlqs::rate_limit_quota_usage_reports::BucketQuotaUsage;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::coop::consume_budget;
use tokio::time::Instant;

use super::bucket::Bucket;
use super::gauge::Gauge;
use super::{LIFETIME, matching};
use crate::decision::Decider;
use crate::entry::Entry;
use crate::limiter::{Ask, CounterName};
use crate::rules::Domain;
use crate::wire::read_entries;

/// Each new bucket comes in a report of its own, so the fleet is not counted for every report.
const CENSUS_INTERVAL: Duration = Duration::from_secs(1);
/// A longer bucket id is abandoned as soon as it is idle, since it swells every report.
const LONGEST_REMEMBERED_ID: usize = 1024;

pub struct Session<'d> {
    decider: &'d Decider,
    domain: String,
    /// By a keyed hash of the bucket's entries.
    buckets: HashMap<u64, (Bucket, OwnedSemaphorePermit)>,
    hasher: RandomState,
    room: Arc<Semaphore>,
    /// This proxy's place among those that report on the domain, on any replica.
    presence: Gauge,
    proxies: u64,
    next_census: Instant,
    next_sweep: Instant,
}

impl<'d> Session<'d> {
    pub fn new(decider: &'d Decider, domain: String, room: Arc<Semaphore>) -> Self {
        let (buckets, hasher, presence) = Default::default();
        let now = Instant::now();
        Self { decider, domain, buckets, hasher, room, presence, proxies: 1, next_census: now, next_sweep: now }
    }

    /// Counts the fleet's proxies, and forgets buckets that this one has stopped reporting.
    pub async fn upkeep(&mut self) {
        let now = Instant::now();
        if now >= self.next_census {
            self.next_census = now + CENSUS_INTERVAL;
            let name = CounterName::bookkeeping(&self.domain, "proxies");
            self.presence.set(self.decider, name, 1).await;
            self.proxies = self.presence.total(self.decider).await.unwrap_or(self.proxies).max(1);
        }
        if now >= self.next_sweep {
            self.next_sweep = now + LIFETIME;
            self.buckets.retain(|_, (bucket, _)| now < bucket.reported + LIFETIME);
            self.buckets.shrink_to(2 * self.buckets.len());
        }
    }

    /// Says nothing while there are no rules, so that the proxy's own fallback applies.
    pub async fn answer(&mut self, usages: &[BucketQuotaUsage]) -> Vec<BucketAction> {
        let (decider, proxies, snapshot) = (self.decider, self.proxies, self.decider.snapshot());
        let Some(rules) = snapshot.rules() else { return Vec::new() };
        let domain = rules.domain(&self.domain);
        let renewals = usages.iter().filter_map(|usage| {
            let mut entries = read_entries(usage.bucket_id.as_ref()?.bucket.clone());
            entries.sort_by(|a, b| a.key.cmp(&b.key));
            let key = self.hasher.hash_one(&entries);
            let (mut bucket, place) = self.take(key, &entries);
            let limits = limits(decider, domain, entries);
            Some(async move {
                let strategy = bucket.renew(decider, usage, &limits, proxies).await;
                (key, bucket, place, usage, strategy)
            })
        });
        let renewed = join_all(renewals.collect::<Vec<_>>()).await;
        let mut actions = Vec::with_capacity(renewed.len());
        for (key, bucket, place, usage, grant) in renewed {
            let action = match grant {
                Some(grant) => {
                    self.buckets.extend(place.map(|place| (key, (bucket, place))));
                    bucket_action::BucketAction::QuotaAssignmentAction(grant.assignment())
                }
                None => bucket_action::BucketAction::AbandonAction(bucket_action::AbandonAction {}),
            };
            if usage.bucket_id.as_ref().is_some_and(is_text) {
                actions.push(BucketAction { bucket_id: usage.bucket_id.clone(), bucket_action: Some(action) });
            }
        }
        actions
    }

    /// A bucket, and its place in memory if it has one.
    fn take(&mut self, key: u64, entries: &[Entry]) -> (Bucket, Option<OwnedSemaphorePermit>) {
        if let Some((bucket, place)) = self.buckets.remove(&key) {
            return (bucket, Some(place));
        }
        let length: usize = entries.iter().map(|entry| entry.key.len() + entry.value.len()).sum();
        let place = Arc::clone(&self.room).try_acquire_owned().ok().filter(|_| length <= LONGEST_REMEMBERED_ID);
        (Bucket::new(place.is_some()), place)
    }

    /// Leaves this proxy's shares to the others, or to its own next stream.
    pub async fn close(mut self) {
        self.presence.clear(self.decider).await;
        for (mut bucket, _) in self.buckets.into_values() {
            bucket.demand.clear(self.decider).await;
            consume_budget().await;
        }
    }
}

/// Envoy sends any bytes, but reads only UTF-8: one other value in a response would end the stream.
fn is_text(id: &BucketId) -> bool {
    id.bucket.iter().all(|entry| str::from_utf8(&entry.key).and(str::from_utf8(&entry.value)).is_ok())
}

fn limits(decider: &Decider, domain: Option<&Domain>, entries: Vec<Entry>) -> Vec<Ask> {
    let limits = domain.map(|domain| decider.limits_on(domain, matching::descriptor(domain, entries)));
    limits.and_then(Result::ok).unwrap_or_default()
}
