//! The figures beside their targets.

use crate::builds::{OTHER, OURS};
use crate::reading::{
    ALL_COLUMNS, BARE_CLIENT, CLICKHOUSE, FLOOR, NEWEST, ONE_ENTRY, REPLAY, SELECT_ONE, SERVED, STATUS_FLOOR, Table,
    UNFINISHED,
};

enum Goal {
    AtLeast(f64),
    AtMost(f64),
    None,
}

/// `usual` is 1,000 entries on 100 hosts.
pub fn print_speed(usual: &Table) {
    println!("\n### Speed\n\n| Work | Target | Measured | Met | Other build |\n|---|---|--:|---|--:|");
    let time = |who: &str, what| Some(usual.get(who, what)?.milliseconds);
    compare("All columns, times faster than ClickHouse", Goal::None, |build| {
        Some(time(CLICKHOUSE, ALL_COLUMNS)? / time(build, ALL_COLUMNS)?)
    });
    compare("Unfinished rows, times faster than ClickHouse", Goal::None, |build| {
        Some(time(CLICKHOUSE, UNFINISHED)? / time(build, UNFINISHED)?)
    });
    compare("All columns, times as long as the floor", Goal::AtMost(1.3), |build| {
        Some(time(build, ALL_COLUMNS)? / time(BARE_CLIENT, FLOOR)?)
    });
    compare("Unfinished rows, times faster than the replay", Goal::AtLeast(7.0), |build| {
        Some(time(BARE_CLIENT, REPLAY)? / time(build, UNFINISHED)?)
    });
    compare("The same again on `serve`", Goal::AtLeast(40.0), |build| {
        Some(time(BARE_CLIENT, REPLAY)? / time(build, SERVED)?)
    });
    compare("`SELECT 1`, as a share of the floor for statuses", Goal::AtMost(0.35), |build| {
        Some(time(build, SELECT_ONE)? / time(BARE_CLIENT, STATUS_FLOOR)?)
    });
    compare("Peak MB for one entry", Goal::AtMost(50.0), |build| Some(usual.get(build, ONE_ENTRY)?.peak_megabytes));
}

/// A row with the figure of each build. It is left out if ours was not measured.
fn compare(work: &str, goal: Goal, figure_of: impl Fn(&str) -> Option<f64>) {
    let Some(ours) = figure_of(OURS) else { return };
    let (target, verdict) = match goal {
        Goal::AtLeast(least) => (format!("At least {least}"), verdict(ours >= least)),
        Goal::AtMost(most) => (format!("At most {most}"), verdict(ours <= most)),
        Goal::None => (String::new(), ""),
    };
    let other = figure_of(OTHER).map_or_else(String::new, |figure| format!("{figure:.2}"));
    println!("| {work} | {target} | {ours:.2} | {verdict} | {other} |");
}

/// `large` has ten times the entries of `usual`.
pub fn print_growth(usual: &Table, large: &Table) {
    print_heading();
    let requests = |table: &Table, what| table.get(OURS, what).unwrap().distant.requests;
    let served = requests(usual, SERVED);
    row("Unfinished rows again on `serve`", "At most 25 requests", served.to_string(), served <= 25);
    for (label, what) in [("One entry", ONE_ENTRY), ("The newest ten", NEWEST)] {
        let (before, after) = (requests(usual, what), requests(large, what));
        row(label, "No more requests on ten times the entries", format!("{before}, then {after}"), after <= before);
    }
    let [usual, large] = [usual, large].map(|table| table.get(OURS, ALL_COLUMNS).unwrap());
    let growth = large.milliseconds / usual.milliseconds;
    row("All columns of ten times the entries", "At most 12 times the time", format!("{growth:.1}"), growth <= 12.0);
    row("", "Under 300 MB", format!("{:.0}", large.peak_megabytes), large.peak_megabytes < 300.0);
}

pub fn print_heading() {
    println!("\n### Targets\n\n| Work | Target | Measured | Met |\n|---|---|---|---|");
}

pub fn row(work: &str, target: &str, measured: String, is_met: bool) {
    println!("| {work} | {target} | {measured} | {} |", verdict(is_met));
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "Yes" } else { "**No**" }
}
