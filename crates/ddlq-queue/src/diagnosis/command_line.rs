//! A remedy's step as text to paste. [`Finding::advice`](super::Finding::advice) ends in it, so this one file knows how
//! the `ddlq` command is called. Rules do not.

use super::options::Options;
use super::remedy::Step;
use super::wording::shell_word;
use crate::Host;

impl Step {
    /// A shell command, or SQL for [`Step::ServerSql`].
    pub fn to_text(&self, options: &Options) -> String {
        let ddlq = |verb: &str, source: &str| format!("ddlq {verb} {source}").trim_end().to_owned();
        let source = &options.source_options;
        let on_entry = |verb: &str, entry: &str| format!("{} --entry {}", ddlq(verb, source), shell_word(entry));
        let on_host = |command: String, host: &Host| format!("{command} --host {}", shell_word(&host.to_string()));
        match self {
            Self::Kill { entry, host } => {
                format!("{} {}", on_host(on_entry("kill", entry), host), options.server_options).trim_end().to_owned()
            }
            Self::Skip { entry, host } => on_host(on_entry("skip", entry), host),
            Self::ForcedSkip { entry, host } => on_host(on_entry("skip", entry), host) + " --force",
            Self::SkipAll { host } => on_host(ddlq("skip", source), host) + " --all-entries",
            Self::ForcedSkipAll { host } => on_host(ddlq("skip", source), host) + " --all-entries --force",
            Self::Ack { entries, host } => {
                let command = on_entry("ack", &entries.join(","));
                match host {
                    Some(host) => on_host(command, host),
                    None => command,
                }
            }
            Self::AckUpTo { entry, host } => {
                Self::Ack { entries: vec![entry.clone()], host: host.clone() }.to_text(options) + " --and-earlier"
            }
            Self::Replay { host } | Self::ShowReplay { host } => {
                format!("{} {}", on_host(ddlq("replay", source), host), options.server_options).trim_end().to_owned()
            }
            Self::ListDrift => {
                let mut words = vec![ddlq("query", options.snapshot_options.as_ref().unwrap_or(source))];
                if !options.server_options.is_empty() {
                    words.push(options.server_options.clone());
                }
                words.extend(
                    options.drift_ignore.iter().map(|pattern| format!("--drift-ignore {}", shell_word(pattern))),
                );
                format!("{} 'SELECT * FROM system.schema_drift'", words.join(" "))
            }
            Self::Remove { entry } => on_entry("remove", entry),
            Self::SaveSnapshot => format!("{} > ddl-queue.jsonl", ddlq("dump", source)),
            Self::Watch => format!("{} --watch", ddlq("doctor", source)),
            Self::Query(sql) => {
                let source = options.snapshot_options.as_ref().unwrap_or(source);
                format!("{} {}", ddlq("query", source), shell_word(sql))
            }
            Self::ServerSql(text) | Self::Shell(text) => text.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_query_can_use_a_snapshot() {
        let options = Options {
            source_options: "--zookeeper zk".into(),
            snapshot_options: Some("--snapshot f".into()),
            ..Options::default()
        };
        assert_eq!(Step::Query("SELECT 1".into()).to_text(&options), "ddlq query --snapshot f 'SELECT 1'");
        assert_eq!(Step::Query("SELECT 'a'".into()).to_text(&options), r#"ddlq query --snapshot f "SELECT 'a'""#);
        assert_eq!(Step::Query("'$a' b".into()).to_text(&options), r"ddlq query --snapshot f ''\''$a'\'' b'");
        let remove = Step::Remove { entry: "query-$(x)".into() };
        assert_eq!(remove.to_text(&options), "ddlq remove --zookeeper zk --entry 'query-$(x)'");
    }
}
