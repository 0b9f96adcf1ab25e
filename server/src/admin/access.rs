//! Tokens, and what each may see and change.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;
use tonic::Status;

use crate::settings::{Admin, AdminToken};

/// No message quotes the file, since any word of it may be a token.
#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("cannot read the admin tokens in {0}: {1}")]
    Unreadable(PathBuf, std::io::Error),
    #[error("{0} holds no admin token")]
    Empty(PathBuf),
    #[error("{0}:{1}: write a token as `NAME read|write TOKEN [DOMAIN...]`")]
    Malformed(PathBuf, usize),
    #[error("{0}:{1}: this token is already in use")]
    Repeated(PathBuf, usize),
}

/// What a caller may do.
#[derive(Clone, Debug)]
pub struct Grant {
    /// For the log.
    pub name: String,
    pub writes: bool,
    /// Empty for all.
    domains: Vec<String>,
}

impl Grant {
    pub fn everything(name: &str) -> Self {
        Self { name: name.to_owned(), writes: true, domains: Vec::new() }
    }

    pub fn sees_all(&self) -> bool {
        self.domains.is_empty()
    }

    pub fn sees(&self, domain: &str) -> bool {
        self.sees_all() || self.domains.iter().any(|own| own == domain)
    }

    pub fn check_writes(&self) -> Result<(), Status> {
        if self.writes { Ok(()) } else { Err(Status::permission_denied("this token is read-only")) }
    }
}

/// Held as digests, so that comparing takes the same time whatever a token's length.
#[derive(Default)]
pub struct Tokens(Vec<(Digest, Arc<Grant>)>);

impl Tokens {
    pub fn load(settings: &Admin) -> Result<Self, TokenError> {
        let mut tokens = Self::default();
        if let Some(token) = settings.admin_token.as_ref().and_then(AdminToken::text) {
            tokens.add(token, Grant::everything("admin"));
        }
        if let Some(file) = &settings.admin_tokens_file {
            let bytes = std::fs::read(file).map_err(|error| TokenError::Unreadable(file.clone(), error))?;
            tokens.read(file, &encoding_rs::UTF_8.decode(&bytes).0)?;
        }
        Ok(tokens)
    }

    fn read(&mut self, file: &Path, text: &str) -> Result<(), TokenError> {
        let before = self.0.len();
        for (line, number) in text.lines().zip(1..) {
            let words: Vec<_> = line.split_whitespace().collect();
            let is = |word: &str, access| word.eq_ignore_ascii_case(access);
            match words[..] {
                [] => {}
                [first, ..] if first.starts_with('#') => {}
                [name, access, token, ref rest @ ..] if is(access, "read") || is(access, "write") => {
                    if self.grant(token.as_bytes()).is_some() {
                        return Err(TokenError::Repeated(file.into(), number));
                    }
                    let domains = rest.iter().take_while(|word| !word.starts_with('#')).map(|&word| word.into());
                    self.add(
                        token,
                        Grant { name: name.into(), writes: is(access, "write"), domains: domains.collect() },
                    );
                }
                _ => return Err(TokenError::Malformed(file.into(), number)),
            }
        }
        // An empty secret must not leave the API open.
        if self.0.len() == before { Err(TokenError::Empty(file.into())) } else { Ok(()) }
    }

    fn add(&mut self, token: &str, grant: Grant) {
        self.0.push((digest(&SHA256, token.as_bytes()), Arc::new(grant)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn grant(&self, token: &[u8]) -> Option<Arc<Grant>> {
        let shown = digest(&SHA256, token);
        let found = self.0.iter().find(|(known, _)| known.as_ref().ct_eq(shown.as_ref()).into());
        found.map(|(_, grant)| Arc::clone(grant))
    }
}
