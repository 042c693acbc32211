//! Running the real binary.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs and builds what is needed"));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let output =
            Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) };
        assert!(output.code >= 0 && !output.stderr.contains("panicked"), "{command:?} crashed: {}", output.stderr);
        output
    }

    /// Standard output, of a run that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Checks that the run failed with a message that holds each of `parts`.
    #[track_caller]
    pub fn fails_with(self, parts: &[&str]) -> Self {
        assert!(
            self.code != 0 && parts.iter().all(|part| self.stderr.contains(part)),
            "exit {}, wanted {parts:?}: {}",
            self.code,
            self.stderr
        );
        self
    }
}

/// A program in the folder that the running test was built into.
pub fn binary(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().join(name)
}

pub fn ddlq_command(arguments: &[&str]) -> Command {
    command_of_build(&binary("ddlq"), arguments)
}

/// The same for any build of ddlq.
pub fn command_of_build(program: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().env("TZ", "UTC").stdin(Stdio::null());
    command
}

pub fn ddlq(arguments: &[&str]) -> Output {
    Output::of(&mut ddlq_command(arguments))
}

/// The result of a query, with `|` between values.
#[track_caller]
pub fn rows(source: &[&str], sql: &str) -> Vec<String> {
    ddlq(&[&["query"], source, &[sql]].concat()).success().lines().map(|line| line.replace('\t', "|")).collect()
}

/// A script in `tests/python`, in the environment that `scripts/test` sets up.
pub fn python(script: &str) -> Command {
    let mut command =
        Command::new(std::env::var_os("TEST_PYTHON").expect("TEST_PYTHON is not set; run the tests with scripts/test"));
    command.arg(crate::repository("tests/python").join(script));
    command
}

/// The answers of the real ClickHouse engine, as TabSeparatedWithNames. One that failed starts with `ClickHouse failed`.
/// `tables` gives the rows of the system tables that the queries read, as JSONEachRow.
pub fn ask_clickhouse_engine(tables: serde_json::Value, queries: &[String]) -> Vec<String> {
    let job = NamedTempFile::new().unwrap();
    std::fs::write(&job, serde_json::json!({"rows": tables, "queries": queries}).to_string()).unwrap();
    let printed = Output::of(python("oracle.py").arg(job.path()).env("TZ", "UTC")).success();
    let mut oracle: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert!(oracle["version"].as_str().unwrap().starts_with("26."));
    serde_json::from_value(oracle["results"].take()).unwrap()
}

/// A command in the background. Dropping it is kill -9.
pub struct Running {
    child: Child,
    log: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(log.path()).unwrap();
        Self { child: command.stdout(sink()).stderr(sink()).spawn().unwrap(), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    pub async fn logged(&mut self, text: &str) {
        crate::eventually(text, async || {
            let has_exited = self.child.try_wait().unwrap().is_some();
            let found = self.log().contains(text);
            assert!(found || !has_exited, "it exited before logging {text:?}: {}", self.log());
            found.then_some(())
        })
        .await;
    }

    /// `name` is such as `STOP`.
    pub fn signal(&self, name: &str) {
        Output::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())])).success();
    }

    /// Sends SIGTERM, and returns the exit code.
    pub async fn terminate(&mut self) -> Option<i32> {
        self.signal("TERM");
        self.exit_code().await
    }

    pub async fn exit_code(&mut self) -> Option<i32> {
        crate::eventually("the process exits", async || self.child.try_wait().unwrap()).await.code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("the log of process {}:\n{}", self.id(), self.log());
        }
    }
}
