//! `system.macros`.

use super::prelude::*;

#[derive(Clone)]
pub(super) struct Macro {
    name: String,
    substitution: String,
}

pub(super) struct Macros {
    macros: Vec<Macro>,
}

impl Macros {
    pub(super) fn new(sources: &Sources) -> Self {
        let secrets = sources.queue.secrets();
        let mut macros = Vec::new();
        for (name, value) in &sources.options.topology.macros {
            macros.push(Macro { name: name.clone(), substitution: secrets.setting(name, value) });
        }
        Self { macros }
    }
}

type Column = adapter::Column<Macro>;

impl SystemTable for Macros {
    type Row = Macro;
    type Stage = ();

    const NAME: &str = "macros";
    const DESCRIPTION: &str = "One row for each macro in the server's config.";

    fn columns() -> Vec<Column> {
        vec![
            Column::text("macro", "Its name", |row| &row.name),
            Column::text("substitution", "What it stands for", |row| &row.substitution),
        ]
    }

    fn explain(&self, _: &ScanOf<Self>) -> Result<String> {
        Ok("configuration".into())
    }

    fn rows(&self, _: Arc<ScanOf<Self>>) -> Rows<Macro> {
        let macros = self.macros.clone();
        all_at_once(async { Ok(macros) })
    }
}
