//! The shipped dashboard's queries, with macros and variables expanded as Grafana's InfluxDB data source does it.

use std::time::Duration;

use regex::Regex;
use serde_json::Value;

pub struct Dashboard {
    pub refresh: Duration,
    /// Each variable's name and query.
    pub variables: Vec<(String, String)>,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: String,
    pub format: String,
    template: String,
}

impl Dashboard {
    pub fn shipped() -> Self {
        let json: Value =
            serde_json::from_slice(&std::fs::read(crate::repository("grafana/dashboards/ddlq.json")).unwrap()).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let panel = |panel: &Value| {
            let target = &panel["targets"][0];
            Panel { title: text(&panel["title"]), format: text(&target["format"]), template: text(&target["rawSql"]) }
        };
        let variable = |variable: &Value| (text(&variable["name"]), text(&variable["query"]));
        Self {
            refresh: Duration::from_secs(text(&json["refresh"]).trim_end_matches('s').parse().unwrap()),
            variables: json["templating"]["list"].as_array().unwrap().iter().map(variable).collect(),
            panels: json["panels"].as_array().unwrap().iter().map(panel).collect(),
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
