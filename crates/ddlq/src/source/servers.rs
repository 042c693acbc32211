//! The options that say how to reach the ClickHouse servers themselves.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use ddlq_config::text_file;
use ddlq_executor::{ClickHouseConfig, ClickHouseEngine, HostUrls};
use ddlq_protocol::Topology;
use ddlq_queue::diagnosis::shell_word;

use crate::secrets;

#[derive(Args, Clone)]
#[command(next_help_heading = "ClickHouse servers")]
pub struct ServerArgs {
    /// Where doctor, check, kill, replay and schema_drift may reach the hosts: 'http://{host}:8123', or HOST:PORT=URL for each; may be repeated
    #[arg(long, global = true, value_name = "URL", value_delimiter = ',')]
    host_url: Vec<String>,
    /// The user to connect as
    #[arg(long, global = true)]
    user: Option<String>,
    /// A file with that user's password; or set DDLQ_PASSWORD
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Also trust the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE")]
    url_ca: Option<PathBuf>,
}

impl ServerArgs {
    fn login(&self) -> Result<ClickHouseConfig> {
        let mut config = ClickHouseConfig::default();
        config.user = self.user.clone();
        config.password = secrets::password(self.password_file.as_deref(), "DDLQ_PASSWORD")?;
        config.ca = self.url_ca.as_deref().map(|path| text_file::read(path, "PEM file")).transpose()?;
        Ok(config)
    }

    /// The one server at `url`, if that is given.
    pub fn engine(&self, url: Option<&str>) -> Result<Option<ClickHouseEngine>> {
        let Some(url) = url else { return Ok(None) };
        let mut config = self.login()?;
        config.url = url.into();
        Ok(Some(ClickHouseEngine::new(config)?))
    }

    pub(super) fn host_urls(&self, topology: &Topology) -> Result<Option<Arc<HostUrls>>> {
        if self.host_url.is_empty() {
            return Ok(None);
        }
        Ok(Some(Arc::new(HostUrls::new(&self.host_url, self.login()?, topology)?)))
    }

    /// These options again, for commands to paste.
    pub(super) fn to_command_line(&self) -> String {
        if self.host_url.is_empty() {
            return String::new();
        }
        let mut options: Vec<_> = self.host_url.iter().map(|url| ("--host-url", url.clone())).collect();
        options.extend(self.user.clone().map(|user| ("--user", user)));
        options.extend(self.password_file.as_ref().map(|path| ("--password-file", path.display().to_string())));
        options.extend(self.url_ca.as_ref().map(|path| ("--url-ca", path.display().to_string())));
        options.iter().map(|(flag, value)| format!("{flag} {}", shell_word(value))).collect::<Vec<_>>().join(" ")
    }
}
