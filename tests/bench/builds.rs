//! The builds of ddlq that are measured.

use std::path::PathBuf;
use std::process::Command;

use ddlq_tests::{Served, binary, command_of_build};

/// The one that was built with the benchmark.
pub const OURS: &str = "ddlq";
/// The one that `BENCH_OTHER` names, such as an earlier release.
pub const OTHER: &str = "other build";

#[derive(Clone)]
pub struct Build {
    pub name: &'static str,
    program: PathBuf,
}

impl Build {
    pub fn ours() -> Self {
        Self { name: OURS, program: binary("ddlq") }
    }

    pub fn other() -> Option<Self> {
        std::env::var_os("BENCH_OTHER").map(|program| Self { name: OTHER, program: program.into() })
    }

    pub fn all() -> Vec<Self> {
        [Self::ours()].into_iter().chain(Self::other()).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        command_of_build(&self.program, arguments)
    }

    pub async fn serve(&self, zookeeper: &str) -> Served {
        Served::flight_only(self.command(&["serve", "--zookeeper", zookeeper])).await
    }
}
