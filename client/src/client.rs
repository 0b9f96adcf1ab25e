//! The calls.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use ration_proto::v1;

use crate::transport::Transport;
use crate::{BuildError, Builder, Decision, Error, Hit, envoy};

/// What a check gives when the service cannot be reached, is late or fails.
///
/// It never covers a request that is wrong: that is always an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnFailure {
    /// An allowed decision, whose [`Decision::failure`] holds the error.
    Allow,
    /// A denial with a retry time of one second, whose [`Decision::failure`] holds the error.
    Deny,
    /// The error.
    #[default]
    Error,
}

/// A handle on the service. Clones are cheap and share their connections, which close with the last one.
///
/// It can be built anywhere. Its first call connects, and calls need a Tokio runtime.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) transport: Arc<Transport>,
    pub(crate) options: Options,
}

/// What clones may differ in.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    pub timeout: Duration,
    pub on_failure: OnFailure,
    pub envoy_api: bool,
}

impl Client {
    /// A client with the default settings, for a gRPC address such as `http://ration:8081`.
    pub fn new(address: impl Into<String>) -> Result<Self, BuildError> {
        Self::builder(address).build()
    }

    /// Starts on a client with other settings.
    pub fn builder(address: impl Into<String>) -> Builder {
        Builder::new(address.into())
    }

    /// A clone with another [`Builder::timeout`].
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { options: Options { timeout, ..self.options }, ..self.clone() }
    }

    /// A clone with another [`Builder::on_failure`], so that logins can be denied in an outage while the rest go ahead.
    #[must_use]
    pub fn with_on_failure(&self, on_failure: OnFailure) -> Self {
        Self { options: Options { on_failure, ..self.options }, ..self.clone() }
    }

    /// Spends the hit's cost if every descriptor has room for it. A denial spends nothing.
    pub async fn check(&self, hit: &Hit) -> Result<Decision, Error> {
        let message = hit.message()?;
        let answer = if self.options.envoy_api {
            // Boxed, so that the usual check does not carry room for it.
            Box::pin(self.call(envoy::SHOULD_RATE_LIMIT, &envoy::request(message), Some(hit)))
                .await
                .map(envoy::decision)
        } else {
            self.call("/ration.v1.Limiter/Check", message, Some(hit)).await
        };
        self.decide(answer)
    }

    /// Makes up to 1,000 independent checks in one call, and answers them in order.
    ///
    /// An inner error belongs to one invalid hit, and the outer error to the whole call.
    pub async fn check_many(&self, hits: &[Hit]) -> Result<Vec<Result<Decision, Error>>, Error> {
        let checks: Vec<_> = hits.iter().filter_map(|hit| hit.message().ok().cloned()).collect();
        let request = v1::CheckManyRequest { domain: String::new(), checks };
        let answer = match request.checks[..] {
            [] => Ok(v1::CheckManyResponse::default()),
            _ => self.call("/ration.v1.Limiter/CheckMany", &request, hits.first()).await,
        };
        let (mut results, failure) = match answer {
            Ok(answer) => (answer.results.into_iter(), None),
            Err(error) => (Vec::new().into_iter(), Some(self.decide(Err(error))?)),
        };
        let read = |hit: &Hit| match (hit.message().map(|_| results.next().and_then(|next| next.result))?, &failure) {
            (_, Some(decision)) => Ok(decision.clone()),
            (Some(v1::check_result::Result::Decision(decision)), _) => self.decide(Ok(decision)),
            (Some(v1::check_result::Result::Error(reason)), _) => Err(Error::Invalid(reason)),
            (None, _) => self.decide(Err(Error::Failed("the answer leaves out a check".into()))),
        };
        Ok(hits.iter().map(read).collect())
    }

    /// Answers as [`check`](Self::check) would, and spends nothing.
    pub async fn peek(&self, hit: &Hit) -> Result<Decision, Error> {
        self.decide(self.call("/ration.v1.Limiter/Peek", hit.message()?, Some(hit)).await)
    }

    /// Spends the cost of work already done, past the limit if need be. The verdict says whether it fitted.
    ///
    /// A failure is always an error, whatever [`OnFailure`] says.
    pub async fn report(&self, hit: &Hit) -> Result<Decision, Error> {
        Decision::read(self.call("/ration.v1.Limiter/Report", hit.message()?, Some(hit)).await?)
    }

    /// Gives the hit's cost back. A count never falls below zero.
    ///
    /// A failure is always an error, whatever [`OnFailure`] says.
    pub async fn refund(&self, hit: &Hit) -> Result<(), Error> {
        let v1::CheckRequest { domain, descriptors, cost } = hit.message()?.clone();
        self.send_refund(&v1::RefundRequest { domain, descriptors, cost, all: false }, hit).await
    }

    /// Gives back everything counted on the hit's descriptors, as after a login that succeeded. A lockout stays.
    /// Another replica that had found the limit spent can go on denying for about a second.
    ///
    /// A failure is always an error, whatever [`OnFailure`] says.
    pub async fn refund_all(&self, hit: &Hit) -> Result<(), Error> {
        let v1::CheckRequest { domain, mut descriptors, .. } = hit.message()?.clone();
        descriptors.iter_mut().for_each(|descriptor| descriptor.cost = None);
        self.send_refund(&v1::RefundRequest { domain, descriptors, cost: None, all: true }, hit).await
    }

    async fn send_refund(&self, request: &v1::RefundRequest, hit: &Hit) -> Result<(), Error> {
        self.call("/ration.v1.Limiter/Refund", request, Some(hit)).await
    }

    pub(crate) async fn call<Answer: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
        traced: Option<&Hit>,
    ) -> Result<Answer, Error> {
        self.transport.call(method, request, traced.map_or(&[], |hit| &hit.trace), self.options.timeout).await
    }

    /// Applies the choice for failure.
    pub(crate) fn decide(&self, answer: Result<v1::Decision, Error>) -> Result<Decision, Error> {
        answer.and_then(Decision::read).or_else(|error| match self.options.on_failure {
            OnFailure::Allow if error.is_outage() => Ok(Decision::in_place_of(error, true)),
            OnFailure::Deny if error.is_outage() => Ok(Decision::in_place_of(error, false)),
            _ => Err(error),
        })
    }
}
