//! What can go wrong, and whether it may have cost anything.

use std::time::Duration;

use tonic::Code;

/// Why a call has no answer. Being over a limit is never one of these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request is wrong, and sending it again will not help.
    #[error("invalid rate-limit request: {0}")]
    Invalid(String),
    /// The server lacks the method, or does not let this client call it.
    #[error("the rate-limit service refused the call: {0}")]
    Refused(String),
    /// No replica took the call.
    #[error("cannot reach the rate-limit service: {0}")]
    Unreachable(String),
    /// The call was sent, and its deadline passed.
    #[error("the rate-limit service did not answer within {0:?}")]
    TimedOut(Duration),
    /// The call was sent, and the connection or the server failed.
    #[error("the call to the rate-limit service failed: {0}")]
    Failed(String),
}

impl Error {
    /// Whether the service is at fault rather than the caller. [`OnFailure`](crate::OnFailure) covers only these.
    pub fn is_outage(&self) -> bool {
        !matches!(self, Self::Invalid(_) | Self::Refused(_))
    }

    /// Whether the server may have acted on the call, so that sending it again could count twice.
    pub fn may_have_charged(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Failed(_))
    }

    pub(crate) fn from_status(status: &tonic::Status) -> Self {
        let described = || format!("{:?}: {}", status.code(), status.message());
        match status.code() {
            // Ration answers an oversized message with `ResourceExhausted`.
            Code::InvalidArgument | Code::OutOfRange | Code::ResourceExhausted => {
                Self::Invalid(status.message().to_owned())
            }
            Code::Unimplemented
            | Code::Unauthenticated
            | Code::PermissionDenied
            | Code::FailedPrecondition
            | Code::NotFound => Self::Refused(described()),
            _ => Self::Failed(described()),
        }
    }
}

/// Why a [`Client`](crate::Client) cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// What is wrong with the address.
    #[error("the rate-limit service's address {0}; write it like http://ration:8081")]
    Address(&'static str),
    /// What is wrong with the TLS settings.
    #[error("cannot use TLS: {0}")]
    Tls(String),
}
