//! Wheels from PyPI, or from `$PIP_INDEX_URL`.

use std::path::Path;

use anyhow::{Context, Result};

use crate::download::{self, Client, Download};
use crate::status;

/// Unpacks wheels, each given as `name==version`, as `pip install --no-deps --target` would.
///
/// Takes the wheel for any Python 3 on x86-64 Linux. For one that is tied to a Python version,
/// add its tag: `psutil==7.0.0-cp36`.
pub fn unpack(wheels: &[&str], into: &Path) -> Result<()> {
    unpack_files(wheels, &[], into)
}

/// Unpacks only these `files` of each wheel, or all of them if none is named.
pub fn unpack_files(wheels: &[&str], files: &[&str], into: &Path) -> Result<()> {
    for wheel in wheels {
        let (name, version) = wheel.split_once("==").context("a wheel is `name==version`")?;
        let page = project_page(name);
        let listing = download::page(&page)?;
        let link = find(&listing, version)
            .with_context(|| format!("{page} lists no wheel of version {version} for Linux"))?;
        let url = resolve(&page, link.url);
        let Link { file_name, sha256, .. } = link;
        let file = Download { client: Client::Curl, url: &url, file_name, sha256 }.fetch()?;
        status("Unpacking", file_name);
        super::unzip(&file, files, into)?;
    }
    Ok(())
}

/// The newest release of `name` with this major version, as `name==version`.
pub fn newest(name: &str, major: u32) -> Result<String> {
    let version = newest_in(&download::page(&project_page(name))?, major);
    Ok(format!("{name}=={}", version.with_context(|| format!("{name} has no version {major}"))?))
}

fn project_page(name: &str) -> String {
    format!("{}/{name}/", super::address("PIP_INDEX_URL", "https://pypi.org/simple"))
}

struct Link<'a> {
    url: &'a str,
    file_name: &'a str,
    sha256: &'a str,
}

/// Reads a project's page in the simple repository format (PEP 503).
fn links(listing: &str) -> impl Iterator<Item = Link<'_>> {
    listing.split("href=\"").skip(1).filter_map(|rest| {
        let (url, sha256) = rest.split_once('"')?.0.split_once("#sha256=")?;
        Some(Link { url, file_name: url.rsplit('/').next()?, sha256 })
    })
}

fn newest_in(listing: &str, major: u32) -> Option<String> {
    let releases = links(listing).filter_map(|link| {
        let version = link.file_name.split('-').nth(1)?;
        let numbers = version.split('.').map(|n| n.parse().ok()).collect::<Option<Vec<u32>>>()?;
        (numbers[0] == major && find(listing, version).is_some()).then_some((numbers, version))
    });
    releases.max().map(|(_, version)| version.to_owned())
}

fn find<'a>(listing: &'a str, version: &str) -> Option<Link<'a>> {
    let prefix = format!("{version}-");
    links(listing).find(|link| {
        let Some((_, tags)) = link.file_name.split_once('-') else { return false };
        let for_linux = tags.contains("manylinux") && tags.ends_with("x86_64.whl");
        tags.strip_prefix(&prefix).is_some_and(|rest| {
            (version.contains('-') || rest.contains("py3-none-"))
                && (for_linux || rest.ends_with("-any.whl"))
        })
    })
}

/// Mirrors link relative to the page or to their root.
fn resolve(page: &str, link: &str) -> String {
    if link.contains("://") {
        link.to_owned()
    } else if link.starts_with('/') {
        page.split('/').take(3).collect::<Vec<_>>().join("/") + link
    } else {
        format!("{page}{link}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_linux_wheel_of_exactly_that_version() {
        let listing = r#"
            <a href="/a/x-1.2.30-py3-none-manylinux1_x86_64.whl#sha256=1">
            <a href="/b/x-1.2.3-py3-none-manylinux2014_aarch64.whl#sha256=2">
            <a href="/c/x-1.2.3-cp312-cp312-manylinux1_x86_64.whl#sha256=3">
            <a href="/d/x-1.2.3-py3-none-manylinux1_x86_64.whl#sha256=4">"#;
        let link = find(listing, "1.2.3").unwrap();
        assert_eq!(link.sha256, "4");
        assert_eq!(
            resolve("https://mirror.example/simple/x/", link.url),
            "https://mirror.example/d/x-1.2.3-py3-none-manylinux1_x86_64.whl"
        );
        assert_eq!(find(listing, "1.2.3-cp312").unwrap().sha256, "3");
        assert!(find(listing, "1.2").is_none());
        assert_eq!(newest_in(listing, 1).unwrap(), "1.2.30");
    }
}
