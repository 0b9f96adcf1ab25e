//! Lists and switches modes.

use std::collections::{BTreeMap, BTreeSet};

use ration_proto::admin::{Change, ListModesRequest, ListModesResponse, Mode, SetModeRequest};
use tonic::Status;

use super::Service;
use super::access::Grant;
use super::changes::{change, lifetime, log, timestamp};
use crate::board::MODE;
use crate::clock::micros;
use crate::limiter::Micros;

impl Service {
    pub(super) async fn list_modes(&self, grant: &Grant, _: ListModesRequest) -> Result<ListModesResponse, Status> {
        let (decider, modes) = (&self.api.decider, self.aside(grant, Self::modes).await?);
        let posted = decider.board.posted(MODE, decider.clock.now());
        let describe = |(name, domains): (String, BTreeSet<String>)| Mode {
            on: posted.contains_key(&name),
            until: posted.get(&name).and_then(|notice| timestamp(notice.ends_at)),
            domains: domains.into_iter().filter(|domain| grant.sees(domain)).collect(),
            name,
        };
        Ok(ListModesResponse { modes: modes.into_iter().map(describe).collect() })
    }

    pub(super) async fn set_mode(&self, grant: &Grant, request: SetModeRequest) -> Result<Change, Status> {
        grant.check_writes()?;
        let (modes, name) = (self.aside(grant, Self::modes).await?, &request.name);
        let Some(domains) = modes.get(name) else {
            return Err(Status::not_found(format!("no limit has the mode {name:?}; the modes are {:?}", modes.keys())));
        };
        if !domains.iter().all(|domain| grant.sees(domain)) {
            return Err(Status::permission_denied("only a token for all of a mode's domains can switch it"));
        }
        let now = self.api.decider.clock.now();
        let (ends_at, action) = match (request.on, request.duration.map(lifetime).transpose()?) {
            (true, None) => (Micros::MAX, "switch mode on".to_owned()),
            (true, Some(time)) => {
                (now + micros(time), format!("switch mode on for {}", humantime::format_duration(time)))
            }
            (false, None) => (now, "switch mode off".to_owned()),
            (false, Some(_)) => return Err(Status::invalid_argument("a duration goes only with switching a mode on")),
        };
        log(grant, &action, name);
        Ok(change(self.post(MODE, name, String::new(), ends_at).await))
    }

    /// The modes that `grant` can see, each with all the domains that use it.
    fn modes(&self, grant: &Grant) -> Result<BTreeMap<String, BTreeSet<String>>, Status> {
        let decider = &self.api.decider;
        // A mode that is on stays listed when the rules drop it, so that it can be switched off.
        let posted = decider.board.posted(MODE, decider.clock.now());
        let mut modes: BTreeMap<_, _> = posted.into_keys().map(|name| (name, BTreeSet::new())).collect();
        let snapshot = decider.snapshot();
        for domain in
            snapshot.rules().filter(|rules| !rules.modes().is_empty()).iter().flat_map(|rules| rules.domains())
        {
            for mode in domain.rules().flat_map(|rule| &rule.limits).filter_map(|limit| limit.mode.clone()) {
                modes.entry(mode).or_default().insert(domain.name.clone());
            }
        }
        modes.retain(|_, domains| grant.sees_all() || domains.iter().any(|domain| grant.sees(domain)));
        Ok(modes)
    }
}
