//! `templates`: those that there are, and their parameters.

use serde_json::json;

use super::output::{Outcome, print, print_json};

use crate::templates::catalogue::{Entry, all, find};
use crate::templates::params::Param;

pub(super) fn templates(name: Option<&str>, json: bool) -> Outcome {
    let chosen = name.map(find).transpose()?;
    if json {
        let param = |param: &Param| json!({ "name": param.name, "default": param.default, "values": param.steps(), "help": param.help });
        let entry = |entry: &Entry| json!({ "name": entry.name, "about": entry.about, "params": (entry.params)().iter().map(param).collect::<Vec<_>>() });
        return print_json(&chosen.map_or_else(all, |entry| vec![entry]).into_iter().map(entry).collect::<Vec<_>>());
    }
    let Some(entry) = chosen else {
        let list: String = all().iter().map(|entry| format!("{:<13}{}\n", entry.name, entry.about)).collect();
        return print(
            &(list + "\n`templates NAME` lists a template's parameters, and `new NAME` writes a spec for it.\n"),
        );
    };
    let param = |param: &Param| {
        format!("\n{} = {}\n    {}\n    Use {}.\n", param.name, param.default, param.help, param.allowed())
    };
    print(&format!("{}\n{}", entry.about, (entry.params)().iter().map(param).collect::<String>()))
}
