//! What heavy queries do to a server with the default memory limits: one at a time, and as many as may run at once.

use std::time::Duration;

use ddlq_protocol::codes;
use ddlq_tests::{HeavyQueries, Served, data};
use futures::{StreamExt, stream};

use crate::targets;

const SEEDS: u64 = 600;
const AT_ONCE: usize = 8;

pub async fn run() {
    let heavy = HeavyQueries::default();
    let server = Served::start(&["--snapshot", &data("stuck-populate.jsonl"), "--query-timeout", "1"]).await;
    let cap = server.resident_mebibytes() + HeavyQueries::allowed_mebibytes(512, 512, AT_ONCE);
    let mut timeouts = 0;
    let mut longest = (Duration::ZERO, 0);
    for seed in 0..SEEDS {
        let sql = heavy.of_seed(seed);
        let what = format!("seed {seed}");
        if server.under_cap(cap, &what, server.ask(&sql)).await.code == codes::TIMEOUT_EXCEEDED {
            timeouts += 1;
            longest = longest.max((server.under_cap(cap, &what, server.work_until_idle()).await, seed));
        }
    }
    targets::print_heading();
    let (work, seed) = longest;
    let measured = format!("At most {work:.2?}, for seed {seed}");
    targets::row(&format!("Work after each of {timeouts} timeouts"), "Under 2 s", measured, work.as_secs() < 2);
    let memory_row = |work| {
        let peak = server.peak_mebibytes();
        targets::row(work, &format!("Under {cap} MiB"), peak.to_string(), peak <= cap);
    };
    memory_row("Peak memory, one query at a time");

    let ask = async |seed| (server.ask(&heavy.of_seed(seed)).await, server.ask("SELECT 1").await);
    let answers = stream::iter(0..SEEDS).map(ask).buffer_unordered(AT_ONCE).map(|(_, select_1)| select_1.code);
    let failed =
        server.under_cap(2 * cap, "all at once", answers.filter(|code| std::future::ready(*code != 0)).count()).await;
    memory_row("Peak memory, eight at a time");
    targets::row("`SELECT 1` meanwhile", "Never fails", format!("{failed} of {SEEDS} failed"), failed == 0);
}
