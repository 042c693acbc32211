//! Times and memory of processes.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A field of a process's status, such as `VmRSS:`.
pub fn megabytes(process: u32, field: &str) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(status.split_once(field)?.1.split_whitespace().next()?.parse::<f64>().ok()? * 1.024e-3)
}

/// The milliseconds of a whole process whose output is discarded, unless it reports its own.
pub fn time(mut command: Command) -> f64 {
    let started = Instant::now();
    let output = command.stdout(Stdio::null()).output().unwrap();
    let (elapsed, report) = (milliseconds(started), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{report}");
    report.trim().parse().unwrap_or(elapsed)
}

/// How many lines a process prints, and the most megabytes that it is seen to hold.
pub fn lines_and_peak(mut command: Command) -> (usize, f64) {
    let (mut child, mut peak) = (command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(), 0.0);
    let output = BufReader::new(child.stdout.take().unwrap());
    let lines = std::thread::spawn(|| output.split(b'\n').count());
    // The field is gone once the process has ended.
    while let Some(so_far) = megabytes(child.id(), "VmHWM:") {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    (lines.join().unwrap(), peak)
}

pub fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied().unwrap_or(f64::NAN)
}

/// The median milliseconds of `work`.
pub async fn repeated(times: usize, mut work: impl AsyncFnMut()) -> f64 {
    let mut all = Vec::new();
    for _ in 0..times {
        let started = Instant::now();
        work().await;
        all.push(milliseconds(started));
    }
    quantile(all, 0.5)
}
