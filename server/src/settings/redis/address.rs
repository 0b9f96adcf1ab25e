//! The forms of `REDIS_URL`.

use redis::{ConnectionAddr, IntoConnectionInfo};

use super::RedisSettingError::{self, Address as Invalid, Conflict};
use super::SocketType;
use crate::sync::{Address, Login};

const FORMS: &str =
    "write redis://host:port, host:port or a socket's path, and percent-encode any of `/?#,@` in a password";

/// One or more addresses, and what else their URLs say.
#[derive(Default)]
pub struct Servers {
    pub addresses: Vec<Address>,
    pub login: Login,
    pub database: i64,
    pub has_tls: bool,
}

impl Servers {
    pub fn one(text: &str, socket: Option<SocketType>) -> Result<Self, RedisSettingError> {
        let is_path = text.starts_with(['/', '.']) || (socket == Some(SocketType::Unix) && !text.contains(':'));
        let server = if is_path {
            Self { addresses: vec![Address::Unix(text.into())], ..Self::default() }
        } else if text.rsplit('@').next().is_some_and(|hosts| hosts.contains(',')) {
            return Err(Invalid("it is a list, so set REDIS_TYPE to sentinel or cluster"));
        } else {
            Self::from_url(text)?
        };
        match (socket, &server.addresses[0]) {
            (Some(SocketType::Tcp), Address::Unix(_)) => {
                Err(Conflict("REDIS_SOCKET_TYPE is tcp, but REDIS_URL is a path"))
            }
            (Some(SocketType::Unix), Address::Tcp(..)) => {
                Err(Conflict("REDIS_SOCKET_TYPE is unix, but REDIS_URL is a host"))
            }
            _ => Ok(server),
        }
    }

    /// `host:port,host:port`. A login or TLS in one of them holds for all, as it must for nodes found later.
    pub fn list(text: &str) -> Result<Self, RedisSettingError> {
        let mut all = Self::default();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let Self { addresses, login, database, has_tls } = Self::one(part, None)?;
            if database != 0 || matches!(addresses[0], Address::Unix(_)) {
                return Err(Invalid("a list cannot hold a database number or a socket's path"));
            }
            if all.login == Login::default() {
                all.login = login;
            } else if login != Login::default() && login != all.login {
                return Err(Invalid("its parts have different logins"));
            }
            all.addresses.extend(addresses);
            all.has_tls |= has_tls;
        }
        if all.addresses.is_empty() { Err(Invalid("it names no host")) } else { Ok(all) }
    }

    /// `name,host:port,host:port`.
    pub fn named_list(text: &str) -> Result<(&str, Self), RedisSettingError> {
        let is_name = |name: &str| !name.trim().is_empty() && !name.contains([':', '@']);
        let parts = text.split_once(',').filter(|(name, _)| is_name(name));
        let (name, list) =
            parts.ok_or(Invalid("for Sentinel, write the primary's name first: name,host:port,host:port"))?;
        Ok((name.trim(), Self::list(list)?))
    }

    fn from_url(text: &str) -> Result<Self, RedisSettingError> {
        let url = if text.contains("://") { text.to_owned() } else { format!("redis://{text}") };
        let url = redis::parse_redis_url(&url).ok_or(Invalid(FORMS))?;
        let has_options = url.query().is_some() || url.fragment().is_some();
        let info = url.into_connection_info().map_err(|_| Invalid(FORMS))?;
        let (address, has_tls) = match info.addr().clone() {
            ConnectionAddr::Unix(path) => (Address::Unix(path), false),
            _ if has_options => {
                return Err(Invalid("options after `?` or `#` are not read; in a password, percent-encode those"));
            }
            ConnectionAddr::Tcp(host, port) => (Address::Tcp(host, port), false),
            ConnectionAddr::TcpTls { host, port, .. } => (Address::Tcp(host, port), true),
            _ => return Err(Invalid(FORMS)),
        };
        let settings = info.redis_settings();
        let login = Login { user: settings.username().map(Into::into), password: settings.password().map(Into::into) };
        Ok(Self { addresses: vec![address], login, database: settings.db(), has_tls })
    }
}
