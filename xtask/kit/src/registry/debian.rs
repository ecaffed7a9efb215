//! Debian's packages, from the machine's mirror through an apt state of our own. Needs no root.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::download::{Client, Download};
use crate::process::Run;
use crate::{cache, host, status};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
/// sid replaces its files all the time, so an older index names files that are gone.
const INDEX_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub enum Suite {
    /// The machine's own sources. Dependencies that are installed count as met.
    Host,
    /// Debian 12's `non-free`.
    BookwormNonFree,
    /// Debian unstable's `main` and `contrib`.
    Sid,
    /// What is on its way to sid.
    Experimental,
}

/// An up-to-date index of a suite.
pub struct Archive {
    options: Vec<OsString>,
    _lock: File,
}

impl Archive {
    pub fn open(suite: Suite) -> Result<Self> {
        ensure!(host::is_debian(), "this needs packages from Debian, and so a Debian machine");
        let (name, source) = match suite {
            Suite::Host => ("host", None),
            Suite::BookwormNonFree => ("bookworm", Some("bookworm non-free")),
            Suite::Sid => ("sid", Some("sid main contrib")),
            Suite::Experimental => ("experimental", Some("experimental main")),
        };
        let state = cache::root()?.join("apt").join(name);
        let lock = cache::lock(&state)?;
        fs::create_dir_all(state.join("lists/partial"))?;
        fs::create_dir_all(state.join("archives/partial"))?;

        let mut paths = vec![("Dir::State::lists", state.join("lists"))];
        paths.push(("Dir::Cache", state.clone()));
        paths.push(("Dir::Cache::pkgcache", state.join("pkgcache.bin")));
        if let Some(source) = source {
            let line = format!("deb [arch=amd64 signed-by={KEYRING}] {} {source}\n", mirror()?);
            for (option, file, text) in [
                ("Dir::Etc::SourceList", "sources.list", line.as_str()),
                ("Dir::State::status", "status", ""),
            ] {
                // Rewriting a file would make apt parse the index again.
                if !fs::read_to_string(state.join(file)).is_ok_and(|old| old == text) {
                    fs::write(state.join(file), text)?;
                }
                paths.push((option, state.join(file)));
            }
            for unused in
                ["Dir::Etc::SourceParts", "Dir::Etc::Preferences", "Dir::Etc::PreferencesParts"]
            {
                paths.push((unused, "/dev/null".into()));
            }
        }
        let mut options: Vec<OsString> = paths
            .into_iter()
            .map(|(option, path)| [format!("-o{option}=").into(), path.into_os_string()])
            .map(|parts| parts.join("".as_ref()))
            .collect();
        options.extend(FIXED_OPTIONS.map(OsString::from));
        if source.is_some() {
            options.push("-oAPT::Default-Release=".into());
        }

        let archive = Self { options, _lock: lock };
        let stamp = state.join("updated");
        let age = stamp.metadata().and_then(|stamp| stamp.modified()).ok();
        let is_old =
            age.and_then(|time| time.elapsed().ok()).is_none_or(|age| age > INDEX_LIFETIME);
        let mut sources = archive.apt_get();
        let sources = sources.args(["indextargets", "--no-release-info", "--format", "$(URI)"]);
        // A hash, as an address can hold a password.
        let sources = cache::key(sources.read()?);
        if is_old || !fs::read_to_string(&stamp).is_ok_and(|earlier| earlier == sources) {
            status("Updating", format_args!("the index of Debian's packages ({name})"));
            let mut update = archive.apt_get();
            // The machine's sources may include others, which can be down without harm.
            update.args(source.map(|_| "--error-on=any")).arg("update").read()?;
            fs::write(stamp, sources)?;
        }
        Ok(archive)
    }

    /// The names of `packages` and of all that they depend on.
    pub fn with_dependencies(&self, packages: &[impl AsRef<str>]) -> Result<Vec<String>> {
        let packages = packages.iter().map(AsRef::as_ref);
        let plan = self.apt_get().args(["--simulate", "install"]).args(packages).read()?;
        let names = plan.lines().filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        Ok(names.map(str::to_owned).collect())
    }

    /// Returns the `.deb` files of exactly these packages, each `name` or `name=version`.
    pub fn download(self, packages: &[impl AsRef<str>]) -> Result<Vec<PathBuf>> {
        // apt leaves out the files that are in the current folder.
        let mut query = self.apt_get();
        query.current_dir("/").args(["--print-uris", "download"]);
        let listing = query.args(packages.iter().map(AsRef::as_ref)).read()?;
        drop(self);
        let fetch = |line: &str| {
            let [url, file_name, _size, sum] = line.split(' ').collect::<Vec<_>>()[..] else {
                bail!("apt-get printed {line:?} where a file was expected");
            };
            let sha256 = sum.strip_prefix("SHA256:").context("apt-get gave no SHA-256")?;
            let url = url.trim_matches('\'');
            Download { client: Client::Apt, url, file_name, sha256 }.fetch()
        };
        listing.lines().filter(|line| line.starts_with('\'')).map(fetch).collect()
    }

    /// Unpacks exactly these packages, as if `into` were `/`.
    pub fn unpack(self, packages: &[impl AsRef<str>], into: &Path) -> Result<()> {
        for file in self.download(packages)? {
            status("Unpacking", file.file_name().unwrap_or_default().display());
            Command::new("dpkg-deb").arg("--extract").arg(&file).arg(into).read()?;
        }
        Ok(())
    }

    /// Unpacks only the files of `package` whose paths match one of these shell patterns.
    pub fn unpack_matching(self, package: &str, patterns: &[&str], into: &Path) -> Result<()> {
        for file in self.download(&[package])? {
            status("Unpacking", file.file_name().unwrap_or_default().display());
            let mut dpkg = Command::new("dpkg-deb");
            let mut dpkg = dpkg.arg("--fsys-tarfile").arg(&file).stdout(Stdio::piped()).spawn()?;
            let archive = dpkg.stdout.take().context("dpkg-deb has no output")?;
            let mut tar = Command::new("tar");
            tar.args(["-x", "--no-same-owner", "--wildcards", "-C"]).arg(into).args(patterns);
            let extracted = tar.stdin(archive).run();
            drop(tar);
            let decompressed = dpkg.wait()?.success();
            extracted?;
            ensure!(decompressed, "cannot read {}", file.display());
        }
        Ok(())
    }

    fn apt_get(&self) -> Command {
        let mut apt_get = Command::new("apt-get");
        apt_get.env("LC_ALL", "C").args(&self.options);
        apt_get
    }
}

const FIXED_OPTIONS: [&str; 6] = [
    "-oDebug::NoLocking=1",
    "-oAPT::Install-Recommends=0",
    "-oAcquire::Retries=3",
    "-oAcquire::ForceHash=SHA256",
    "-oAcquire::Languages=none",
    "-oAcquire::IndexTargets::deb::DEP-11::DefaultEnabled=0",
];

/// The address from which this machine gets its own release of Debian.
fn mirror() -> Result<String> {
    let mut query = Command::new("apt-get");
    query.args(["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]);
    let targets = query.read()?;
    let codename = host::os_release("VERSION_CODENAME").unwrap_or_default();
    let mirrors: Vec<_> = targets
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(release, _)| [&codename, "stable", "oldstable", "sid"].contains(release))
        .map(|(_, url)| url.trim_end_matches('/'))
        .filter(|url| !url.starts_with("cdrom:"))
        .collect();
    // Other publishers name their suites after Debian's too, but have no `-updates` beside them.
    let has_updates = |url: &&&str| targets.contains(&format!("-updates {url}/"));
    let best = mirrors.iter().find(has_updates).or(mirrors.first());
    Ok(best.unwrap_or(&"http://deb.debian.org/debian").to_string())
}
