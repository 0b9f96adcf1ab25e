//! Files as Kubernetes mounts them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

/// Mounts a ConfigMap or Secret, or updates it: each file links into `..data`, a link that is swapped in one step.
pub fn project_volume(folder: &Path, files: &[(impl AsRef<str>, impl AsRef<str>)]) {
    let (version, previous) = (format!("..{:x}", fastrand::u64(..)), fs::read_link(folder.join("..data")));
    fs::create_dir_all(folder.join(&version)).unwrap();
    for (name, text) in files {
        fs::write(folder.join(&version).join(name.as_ref()), text.as_ref()).unwrap();
    }
    symlink(&version, folder.join("..data_tmp")).unwrap();
    fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    for name in files.iter().map(|(name, _)| name.as_ref()).filter(|name| !folder.join(name).exists()) {
        symlink(Path::new("..data").join(name), folder.join(name)).unwrap();
    }
    if let Ok(previous) = previous {
        fs::remove_dir_all(folder.join(previous)).unwrap();
    }
}
