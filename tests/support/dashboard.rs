//! The shipped dashboard's queries, with macros and variables expanded as Grafana's InfluxDB data source does it.

use std::time::Duration;

use regex::Regex;
use serde_json::Value;

pub struct Dashboard {
    pub refresh: Duration,
    /// The query that lists the sources.
    pub sources: String,
    /// The name and query of each variable that filters within a source.
    pub variables: Vec<(String, String)>,
    /// The overview's panel for the source, which Grafana repeats for every other.
    pub overview: Panel,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: String,
    pub format: String,
    template: String,
}

impl Dashboard {
    /// As it is on a server with one source.
    pub fn shipped() -> Self {
        Self::of_source("system")
    }

    /// With this source chosen.
    pub fn of_source(source: &str) -> Self {
        let file = std::fs::read_to_string(crate::repository("grafana/dashboards/ddlq.json")).unwrap();
        let file = file.replace("${source:raw}", source).replace("${each_source:raw}", source);
        let json: Value = serde_json::from_str(&file).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let panel = |panel: &Value| {
            let target = &panel["targets"][0];
            Panel { title: text(&panel["title"]), format: text(&target["format"]), template: text(&target["rawSql"]) }
        };
        let variable = |variable: &Value| (text(&variable["name"]), text(&variable["query"]));
        let [source, filters @ .., each_source] = &json["templating"]["list"].as_array().unwrap()[..] else {
            panic!("the dashboard lacks its variables")
        };
        assert_eq!(source["query"], each_source["query"]);
        let mut panels = json["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
        let overview = panels.next().unwrap();
        assert_eq!(overview["repeat"], each_source["name"]);
        Self {
            refresh: Duration::from_secs(text(&json["refresh"]).trim_end_matches('s').parse().unwrap()),
            sources: text(&source["query"]),
            variables: filters.iter().map(variable).collect(),
            overview: panel(overview),
            panels: panels.map(panel).collect(),
        }
    }
}

impl Panel {
    /// Its query, with these values chosen and this range of time.
    pub fn sql(&self, variables: &[(String, Vec<String>)], [from, to]: [&str; 2]) -> String {
        let mut sql = self.template.clone();
        for (name, values) in variables {
            let literals: Vec<_> = values.iter().map(|value| format!("'{}'", value.replace('\'', "''"))).collect();
            sql = sql.replace(&format!("${{{name}:sqlstring}}"), &literals.join(","));
        }
        for (name, expansion) in [
            ("timeFilter", &*format!("$1 >= '{from}' AND $1 <= '{to}'")),
            ("dateBin", "date_bin(interval '60 second', $1, timestamp '1970-01-01T00:00:00Z')"),
        ] {
            sql = Regex::new(&format!(r"\$__{name}\((\w+)\)")).unwrap().replace_all(&sql, expansion).into();
        }
        assert!(!sql.contains('$'), "{sql}");
        sql
    }
}
