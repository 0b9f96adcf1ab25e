//! Which server to call, and how.

use std::path::PathBuf;
use std::time::Duration;

use ration_client::{Builder, Client, Tls};

use crate::settings::parse;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Server {
    /// The server's gRPC address. A name with several addresses reaches them all
    #[arg(
        long,
        env = "RATION_SERVER",
        hide_env_values = true,
        default_value = "http://127.0.0.1:8081",
        value_name = "URL"
    )]
    server: String,

    /// The deadline of a call
    #[arg(long, default_value = "2s", value_parser = up_to_an_hour, value_name = "TIME")]
    timeout: Duration,

    /// For https, the authorities to trust in place of the system's, as PEM
    #[arg(long, env = "RATION_CACERT", value_name = "FILE")]
    cacert: Option<PathBuf>,

    /// For https, a client certificate, as PEM
    #[arg(long, env = "RATION_CERT", requires = "key", value_name = "FILE")]
    cert: Option<PathBuf>,

    /// That certificate's key
    #[arg(long, env = "RATION_KEY", requires = "cert", value_name = "FILE")]
    key: Option<PathBuf>,

    /// The name in the server's certificate, if it is not the address's
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,
}

impl Server {
    pub fn client(self) -> Builder {
        let mut tls: Option<Tls> = None;
        if let Some(authorities) = self.cacert {
            tls = Some(Tls::new().ca_file(authorities));
        }
        if let Some((certificate, key)) = self.cert.zip(self.key) {
            tls = Some(tls.unwrap_or_default().identity_files(certificate, key));
        }
        if let Some(name) = self.server_name {
            tls = Some(tls.unwrap_or_default().server_name(name));
        }
        tls.into_iter().fold(Client::builder(self.server).timeout(self.timeout), Builder::tls)
    }
}

pub fn up_to_an_hour(text: &str) -> Result<Duration, String> {
    let time = Some(parse::duration(text)?).filter(|time| !time.is_zero() && *time <= Duration::from_secs(3600));
    time.ok_or_else(|| "give more than 0 and at most 1h".to_owned())
}
