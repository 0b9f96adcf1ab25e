use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::*;

fn write(root: &Path, name: &str, text: &str) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn read(path: &Path, skip_dot_files: bool) -> Result<Files, ConfigError> {
    Source { path: path.to_owned(), skip_dot_files }.read()
}

fn names(root: &Path, skip_dot_files: bool) -> Vec<String> {
    let files = read(root, skip_dot_files).unwrap();
    files.iter().map(|(name, _)| Path::new(name).strip_prefix(root).unwrap().display().to_string()).collect()
}

#[test]
fn a_folder_is_read_whole_in_path_order() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    assert_eq!(Rules::compile(&read(root, false).unwrap(), &Options::default()).unwrap().0.domains().count(), 0);
    for name in ["b.conf", "a/z.yaml", ".hidden", "..skipped/x"] {
        write(root, name, &format!("domain: {name}"));
    }
    symlink(root, root.join("loop")).unwrap();
    assert_eq!(names(root, false), [".hidden", "a/z.yaml", "b.conf"]);
    assert_eq!(names(root, true), ["a/z.yaml", "b.conf"]);
    assert_eq!(read(&root.join(".hidden"), true).unwrap().iter().count(), 1);
    let (_, warnings) = Rules::compile(&read(root, true).unwrap(), &Options::default()).unwrap();
    assert!(matches!(&warnings[..], [only] if only.file.ends_with("loop")), "{warnings:?}");
}

#[test]
fn a_config_map_is_read_once_and_its_swap_is_seen() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let publish = |version: &str, text: &str| {
        write(root, &format!("{version}/rules.yaml"), text);
        write(root, &format!("{version}/team/more.yaml"), "domain: more");
        symlink(version, root.join("..data_tmp")).unwrap();
        fs::rename(root.join("..data_tmp"), root.join("..data")).unwrap();
    };
    publish("..1", "domain: a");
    symlink("..data/rules.yaml", root.join("rules.yaml")).unwrap();
    symlink("..data/team", root.join("team")).unwrap();
    assert_eq!(names(root, false), ["rules.yaml", "team/more.yaml"]);
    let before = read(root, false).unwrap();
    publish("..2", "domain: a");
    assert_eq!(read(root, false).unwrap(), before);
    publish("..3", "domain: b");
    assert_ne!(read(root, false).unwrap(), before);
}

#[test]
fn a_missing_or_oversized_config_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let error = |path: &Path| read(path, false).map(drop).unwrap_err().to_string();
    assert!(error(&root.join("absent")).contains("absent: cannot be read"));
    write(root, "a", "domain: a");
    fs::File::create(root.join("b")).unwrap().set_len(64 << 20).unwrap();
    assert!(error(root).contains("b: the config is over 64 MiB"));
}

#[test]
fn merged_files_pool_their_nodes_and_settings() {
    let merge = |second: &str| {
        let files = Files::from_iter([
            ("a", "domain: d\nunmatched: deny\ndescriptors: [{key: k, value: 'x*'}]"),
            ("b", second),
        ]);
        Rules::compile(&files, &Options { merge_domains: true, ..Options::default() })
            .map_err(|error| error.to_string())
    };
    let second = "domain: d\nresponse: {body: x}\ndescriptors: [{key: k, value: '*', normalize: lowercase}]";
    let d = merge(second).unwrap().0.domains.remove(0);
    assert_eq!(["k=XY", "k=y"].map(|text| &*rule(&d, text).file), ["a", "b"]);
    assert!(d.deny_unmatched && rule(&d, "k=x").response.is_some());
    assert!(merge("domain: d\ndescriptors: [{key: k, value: 'x*'}]").unwrap_err().contains("already defined at a:3"));
    assert!(merge("domain: d\nunmatched: allow").unwrap_err().starts_with("b:2: `unmatched` differs"));
}
