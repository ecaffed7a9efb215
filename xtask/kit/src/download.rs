//! Downloads that resume, show progress and are checked before use.

use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::host::{self, Tool};
use crate::process::{Run, watch};
use crate::{cache, status};

const ATTEMPTS: u32 = 3;

#[derive(Clone, Copy)]
pub enum Client {
    /// Knows the machine's proxies, credentials and transports for Debian's mirror.
    Apt,
    Curl,
}

pub struct Download<'a> {
    pub client: Client,
    pub url: &'a str,
    pub file_name: &'a str,
    pub sha256: &'a str,
}

impl Download<'_> {
    /// Returns the file in the cache, fetching what is still missing of it.
    pub fn fetch(&self) -> Result<PathBuf> {
        self.fetch_into(&cache::root()?.join("downloads"))
    }

    fn fetch_into(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(self.file_name);
        let _lock = cache::lock(&path)?;
        if self.is_whole(&path)? {
            return Ok(path);
        }
        let partial = path.with_added_extension("partial");
        let mut failure = String::new();
        for _ in 0..ATTEMPTS {
            let before = size(&partial);
            let transfer = self.transfer(&partial)?;
            if self.is_whole(&partial)? {
                fs::rename(&partial, &path)?;
                return Ok(path);
            }
            // Wrong bytes, or a server that will not go on from them: start again.
            let unusable =
                transfer.is_ok() || (size(&partial) == before && self.refused(&transfer));
            if unusable && partial.exists() {
                fs::remove_file(&partial)?;
            }
            failure = transfer.err().map_or("its checksum is wrong".into(), |(_, text)| text);
        }
        bail!("cannot download {}: {failure}\nThe next run goes on from here.", self.url)
    }

    /// Whether the server answered, but not with the range that was asked for.
    fn refused(&self, transfer: &Transfer) -> bool {
        matches!((self.client, transfer), (Client::Curl, Err((Some(22 | 33 | 36), _))))
    }

    fn transfer(&self, partial: &Path) -> Result<Transfer> {
        match size(partial) {
            0 => status("Downloading", self.file_name),
            have => status("Resuming", format_args!("{} at {}", self.file_name, megabytes(have))),
        }
        let mut command = match self.client {
            Client::Apt => {
                let mut apt = Command::new("/usr/lib/apt/apt-helper");
                apt.args(["download-file", self.url]).arg(partial);
                apt.arg(format!("SHA256:{}", self.sha256));
                apt
            }
            Client::Curl => {
                let mut curl = curl()?;
                curl.args(["--continue-at", "-", "--url", self.url, "--output"]).arg(partial);
                curl
            }
        };
        let interval = Duration::from_secs(if std::io::stderr().is_terminal() { 3 } else { 15 });
        let mut next_report = interval;
        let finished = watch(&mut command, |elapsed| {
            if elapsed >= next_report {
                next_report += interval;
                status("", format_args!("{} so far", megabytes(size(partial))));
            }
            true
        })?;
        // apt keeps a file with the wrong checksum under this name.
        let _ = fs::remove_file(partial.with_added_extension("FAILED"));
        let failure = (finished.status.code(), finished.stderr.trim().to_owned());
        Ok(if finished.status.success() { Ok(()) } else { Err(failure) })
    }

    fn is_whole(&self, path: &Path) -> Result<bool> {
        if !path.exists() {
            return Ok(false);
        }
        let sum = Command::new("sha256sum").arg("--zero").arg(path).read()?;
        Ok(sum.split(' ').next() == Some(self.sha256))
    }
}

/// A failed transfer has the client's exit code and message.
type Transfer = Result<(), (Option<i32>, String)>;

/// Fetches a small page that may change, such as an index.
pub fn page(url: &str) -> Result<String> {
    curl()?
        .args(["--retry", "2", "--url", url])
        .read()
        .with_context(|| format!("cannot read {url}"))
}

fn curl() -> Result<Command> {
    host::require(&[Tool::Curl])?;
    let mut curl = host::command("curl");
    curl.args(["--fail", "--location", "--silent", "--show-error", "--connect-timeout", "60"]);
    curl.args(["--speed-limit", "1", "--speed-time", "180"]);
    Ok(curl)
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "abc";
    const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    /// Fetches from a folder that serves `served`, after an earlier run left `partial`.
    fn fetch(served: &str, partial: &str) -> Result<String> {
        let (server, cache) = (tempfile::tempdir()?, tempfile::tempdir()?);
        fs::write(server.path().join("file"), served)?;
        fs::write(cache.path().join("file.partial"), partial)?;
        let url = format!("file://{}/file", server.path().display());
        let download =
            Download { client: Client::Curl, url: &url, file_name: "file", sha256: SHA256 };
        Ok(fs::read_to_string(download.fetch_into(cache.path())?)?)
    }

    #[test]
    fn only_the_missing_part_is_fetched() {
        assert_eq!(fetch("??c", "ab").unwrap(), TEXT);
    }

    #[test]
    fn a_damaged_part_is_dropped() {
        assert_eq!(fetch(TEXT, "x").unwrap(), TEXT);
        assert_eq!(fetch(TEXT, "too long").unwrap(), TEXT);
    }

    #[test]
    fn a_wrong_checksum_is_refused() {
        assert!(fetch("abd", "").unwrap_err().to_string().contains("checksum"));
    }
}
