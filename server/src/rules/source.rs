//! Finds and reads the config's files.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::diagnostic::{ConfigError, Problem};

const MAX_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 10_000;
const MAX_FOLDER_DEPTH: usize = 32;

/// A file, or a folder whose files all count.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    /// Names that start with two dots are Kubernetes' own, and are skipped either way.
    pub skip_dot_files: bool,
}

/// The bytes of a config, in path order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Files {
    pub(super) contents: Vec<(Arc<str>, Vec<u8>)>,
    /// Entries that are neither files nor folders that we enter.
    pub(super) passed_over: Vec<Arc<str>>,
}

impl Files {
    pub fn single(name: &str, text: &str) -> Self {
        Self::from_iter([(name, text)])
    }

    /// Each file's name and bytes.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.contents.iter().map(|(name, bytes)| (&**name, &**bytes))
    }
}

impl<Name: AsRef<str>, Bytes: AsRef<[u8]>> FromIterator<(Name, Bytes)> for Files {
    fn from_iter<I: IntoIterator<Item = (Name, Bytes)>>(files: I) -> Self {
        let contents = files.into_iter().map(|(name, bytes)| (name.as_ref().into(), bytes.as_ref().to_vec())).collect();
        Self { contents, passed_over: Vec::new() }
    }
}

impl Source {
    pub fn read(&self) -> Result<Files, ConfigError> {
        let mut walk = Walk { source: self, files: Files::default(), bytes_left: MAX_BYTES, entries_left: MAX_ENTRIES };
        if self.path.is_dir() { walk.folder(&self.path, 0) } else { walk.file(&self.path) }?;
        Ok(walk.files)
    }

    fn skips(&self, name: &OsStr) -> bool {
        name.as_encoded_bytes().starts_with(if self.skip_dot_files { b"." } else { b".." })
    }
}

struct Walk<'a> {
    source: &'a Source,
    files: Files,
    bytes_left: u64,
    entries_left: usize,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<(), ConfigError> {
        if depth > MAX_FOLDER_DEPTH {
            return Err(error(folder, format_args!("folders nest more than {MAX_FOLDER_DEPTH} deep; flatten them")));
        }
        let mut paths = Vec::new();
        for entry in fs::read_dir(folder).map_err(unreadable(folder))? {
            let entry = entry.map_err(unreadable(folder))?;
            if !self.source.skips(&entry.file_name()) {
                self.entries_left = self.entries_left.checked_sub(1).ok_or_else(|| {
                    error(folder, format_args!("more than {MAX_ENTRIES} files; use a folder that holds only the rules"))
                })?;
                paths.push(entry.path());
            }
        }
        paths.sort();
        for path in paths {
            let kind = fs::metadata(&path).map_err(unreadable(&path))?.file_type();
            if kind.is_file() {
                self.file(&path)?;
            } else if kind.is_dir() && fs::read_link(&path).ok().is_none_or(|target| is_in_config_map(&target)) {
                self.folder(&path, depth + 1)?;
            } else {
                self.files.passed_over.push(name(&path));
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), ConfigError> {
        let file = File::open(path).map_err(unreadable(path))?;
        let expected = file.metadata().map_err(unreadable(path))?.len();
        let mut bytes = Vec::new();
        if expected <= self.bytes_left {
            bytes.reserve_exact(expected as usize);
            file.take(self.bytes_left + 1).read_to_end(&mut bytes).map_err(unreadable(path))?;
        }
        self.bytes_left = self.bytes_left.checked_sub(expected.max(bytes.len() as u64)).ok_or_else(|| {
            error(path, format_args!("the config is over {} MiB in all; remove files or rules", MAX_BYTES >> 20))
        })?;
        self.files.contents.push((name(path), bytes));
        Ok(())
    }
}

/// A ConfigMap's subfolders are visible only as links into `..data`.
fn is_in_config_map(link_target: &Path) -> bool {
    link_target.components().next() == Some(Component::Normal("..data".as_ref()))
}

fn name(path: &Path) -> Arc<str> {
    path.to_string_lossy().into()
}

fn error(path: &Path, message: impl fmt::Display) -> ConfigError {
    Problem::new(0, message).error_in(&name(path))
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> ConfigError {
    move |cause| error(path, format_args!("cannot be read: {cause}"))
}
